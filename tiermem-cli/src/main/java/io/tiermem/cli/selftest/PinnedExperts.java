package io.tiermem.cli.selftest;

import io.tiermem.cli.selftest.Schedule.Span;
import io.tiermem.shim.cuda.GpuProbe;
import io.tiermem.shim.cuda.ProbeStream;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.function.Consumer;
import java.util.function.IntToLongFunction;

/**
 * Caches experts by LRU, and copies a step's misses from pinned memory with plain {@code cuMemcpyAsync} and one wait.
 * Its slots all have the largest size, but only the experts' own bytes count against the budget.
 */
final class PinnedExperts implements Feed {
    private final Schedule schedule;
    private final long host;
    private final ProbeStream stream;
    private final Deque<Long> freeSlots = new ArrayDeque<>();
    private final SequencedMap<Span, Long> cached = new LinkedHashMap<>();
    private long held;
    private long copied;

    PinnedExperts(GpuProbe probe, Schedule schedule) {
        this.schedule = schedule;
        MemorySegment weights = probe.allocatePinned(schedule.byteSize());
        User.fill(weights, 0);
        host = weights.address();
        long slotBytes = schedule.steps().stream()
                .flatMap(List::stream)
                .mapToLong(Span::byteSize)
                .max()
                .orElseThrow();
        int widestStep = schedule.steps().stream().mapToInt(List::size).max().orElseThrow();
        long slots = Math.max(widestStep, 2 * schedule.budget() / slotBytes);
        long device = probe.allocate(slots * slotBytes);
        for (long slot = 0; slot < slots; slot++) {
            freeSlots.add(device + slot * slotBytes);
        }
        stream = new ProbeStream(probe);
    }

    @Override
    public void use(int step, Consumer<IntToLongFunction> kernel) {
        List<Span> spans = schedule.steps().get(step);
        // The hits become the newest first, so that no miss of this step evicts one.
        spans.stream().filter(cached::containsKey).forEach(hit -> cached.putLast(hit, cached.remove(hit)));
        long[] addresses = spans.stream()
                .mapToLong(span -> cached.containsKey(span) ? cached.get(span) : load(span))
                .toArray();
        stream.await();
        kernel.accept(index -> addresses[index]);
    }

    private long load(Span span) {
        while (freeSlots.isEmpty() || held + span.byteSize() > schedule.budget()) {
            var oldest = cached.pollFirstEntry();
            held -= oldest.getKey().byteSize();
            freeSlots.add(oldest.getValue());
        }
        long slot = freeSlots.pop();
        stream.copy(slot, host + span.offset(), span.byteSize());
        cached.put(span, slot);
        held += span.byteSize();
        copied += span.byteSize();
        return slot;
    }

    @Override
    public Map<String, Long> counters() {
        return Map.of("copied", copied);
    }
}
