package io.tiermem.cli.selftest;

import io.tiermem.shim.cuda.GpuProbe;
import io.tiermem.shim.cuda.ProbeStream;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.IntToLongFunction;

/**
 * Streams a model with plain {@code cuMemcpyAsync} from pinned memory. Two buffers take the streamed layers in turn, and
 * the rest of the budget holds layers for good. The streamed ones are spread evenly, so the link is never idle.
 */
final class PinnedLayers implements Feed {
    private static final int BUFFERS = 2;

    private final long layerBytes;
    private final long host;
    private final long device;
    private final List<Integer> kept = new ArrayList<>();
    private final List<Integer> streamed = new ArrayList<>();
    private final List<ProbeStream> streams;
    private int started;

    PinnedLayers(GpuProbe probe, Schedule model) {
        int layers = model.steps().size();
        layerBytes = model.byteSize() / layers;
        MemorySegment weights = probe.allocatePinned(model.byteSize());
        User.fill(weights, 0);
        host = weights.address();
        device = probe.allocate(model.budget());
        streams = List.of(new ProbeStream(probe), new ProbeStream(probe));
        long keep = model.budget() / layerBytes - BUFFERS;
        for (int layer = 0; layer < layers; layer++) {
            if ((layer + 1) * keep / layers > kept.size()) {
                streams.getFirst().copy(place(BUFFERS + kept.size()), host + layer * layerBytes, layerBytes);
                kept.add(layer);
            } else {
                streamed.add(layer);
            }
        }
        streams.getFirst().await();
        while (started < BUFFERS) {
            startNext();
        }
    }

    private long place(int index) {
        return device + index * layerBytes;
    }

    private void startNext() {
        int buffer = started % BUFFERS;
        int layer = streamed.get(started++ % streamed.size());
        streams.get(buffer).copy(place(buffer), host + layer * layerBytes, layerBytes);
    }

    @Override
    public void use(int step, Consumer<IntToLongFunction> kernel) {
        if (kept.contains(step)) {
            kernel.accept(_ -> place(BUFFERS + kept.indexOf(step)));
            return;
        }
        int buffer = started % BUFFERS;
        streams.get(buffer).await();
        kernel.accept(_ -> place(buffer));
        startNext();
    }

    @Override
    public Map<String, Long> counters() {
        return Map.of("copied", started * layerBytes);
    }
}
