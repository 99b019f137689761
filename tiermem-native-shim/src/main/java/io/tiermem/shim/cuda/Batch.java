package io.tiermem.shim.cuda;

import io.tiermem.api.Tier;
import io.tiermem.api.spi.DeviceSpace.Piece;
import io.tiermem.shim.cuda.PinnedSlabs.Pin;
import io.tiermem.shim.cuda.Staging.Unpinned;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * Pieces of the host's frames, divided into those that a GPU copies in place and those that are staged. It holds their
 * pins until it closes. CXL frames are always staged, as pinning moves them off a movable node.
 */
final class Batch implements AutoCloseable {
    private final Gpu gpu;
    private final List<Pin> held = new ArrayList<>();
    /** The driver refuses a copy that spans two registrations, so copies merge only within one. */
    private final Map<Pin, List<Copy>> inPlace = new LinkedHashMap<>();

    private final List<Unpinned> staged = new ArrayList<>();

    private Batch(Gpu gpu) {
        this.gpu = gpu;
    }

    /** Copies pieces to or from the space at a device address, and waits. */
    static void copy(Gpu gpu, long base, List<Piece> pieces, boolean toDevice, boolean demand) {
        // Every frame gets its memory before any is pinned, so that they are pinned together.
        List<MemorySegment> memory = pieces.stream()
                .map(piece -> piece.store().frame(piece.frame()).asSlice(piece.frameOffset(), piece.byteSize()))
                .toList();
        try (var batch = new Batch(gpu)) {
            for (int at = 0; at < pieces.size(); at++) {
                batch.add(pieces.get(at), base + pieces.get(at).offset(), memory.get(at));
            }
            List<Copy> copies =
                    batch.inPlace.values().stream().flatMap(List::stream).toList();
            gpu.lane(demand).staging().copy(toDevice, copies, batch.staged);
        }
    }

    private void add(Piece piece, long device, MemorySegment bytes) {
        if (bytes.byteSize() == 0) {
            return;
        }
        Pin pin = piece.store().tier() == Tier.DRAM
                ? gpu.group.pinned.hold(gpu.context, piece.frame(), piece.byteSize())
                : null;
        if (pin != null) {
            held.add(pin);
            new Copy(device, bytes.address(), bytes.byteSize())
                    .addTo(inPlace.computeIfAbsent(pin, _ -> new ArrayList<>()));
        } else {
            staged.add(new Unpinned(device, bytes));
        }
    }

    @Override
    public void close() {
        held.forEach(Pin::letGo);
    }
}
