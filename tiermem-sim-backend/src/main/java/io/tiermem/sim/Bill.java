package io.tiermem.sim;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What one job has asked of the GPUs' drivers. A job runs when the bytes that it announced have been carried, and its
 * calls are known only then, so their time passes afterwards, before the job reports its outcome.
 */
final class Bill {
    /** The work that one GPU has done for the job. */
    static final class Entry {
        final Gpu gpu;
        long mappingNanos;
        long copyCalls;
        /** The bytes that crossed its link to the host, beyond those that the job announced. It may be negative. */
        long bytesIn;

        long bytesOut;
        /** The time spent waiting for a drive to take up reads that had stopped short. */
        long driveNanos;

        private long announcedBytes;

        private Entry(Gpu gpu) {
            this.gpu = gpu;
        }
    }

    private final Clock clock;
    private final boolean demand;
    private final List<Entry> entries = new ArrayList<>(2);

    Bill(Clock clock, boolean demand) {
        this.clock = clock;
        this.demand = demand;
    }

    /** Credits the job with the copy whose time has already passed. */
    void announce(@Nullable Gpu source, @Nullable Gpu target, long bytes) {
        if (source != null) {
            prepay(source, bytes).bytesOut -= bytes;
        }
        if (target != null) {
            prepay(target, bytes).bytesIn -= bytes;
        }
    }

    private Entry prepay(Gpu gpu, long bytes) {
        Entry entry = of(gpu);
        entry.copyCalls--;
        entry.announcedBytes = bytes;
        return entry;
    }

    Entry of(Gpu gpu) {
        for (Entry entry : entries) {
            if (entry.gpu.equals(gpu)) {
                return entry;
            }
        }
        entries.add(new Entry(gpu));
        return entries.getLast();
    }

    /** Loads the hardware with what is owed, and then runs the action: at once, if nothing is. */
    void settle(Runnable action) {
        List<Load> loads = new ArrayList<>();
        entries.forEach(entry -> addLoads(entry, loads));
        entries.clear();
        long awaited = loads.stream().filter(Load::awaited).count();
        var paid = new Join((int) awaited, () -> clock.execute(action));
        if (!loads.isEmpty()) {
            clock.after(
                    0,
                    () -> loads.forEach(load -> load.link.carry(load.nanos, demand, load.awaited ? paid : () -> {})));
        }
        if (awaited == 0) {
            action.run();
        }
    }

    private record Load(Link link, double nanos, boolean awaited) {}

    private void addLoads(Entry entry, List<Load> loads) {
        Gpu gpu = entry.gpu;
        List<Load> owed = new ArrayList<>();
        gpu.links().forEach(link -> owed.add(new Load(link, (double) entry.mappingNanos, true)));
        Part.Hop in = gpu.hostLink.write();
        Part.Hop out = gpu.hostLink.read();
        owed.add(new Load(in.link(), in.nanosFor(entry.bytesIn), true));
        owed.add(new Load(out.link(), out.nanosFor(entry.bytesOut), true));
        owed.add(new Load(new Link(clock), (double) entry.driveNanos, true));

        // A batch's later calls are made while its earlier bytes move, so the job waits only for the rest of them.
        double calls = (double) entry.copyCalls * gpu.costs.copyCall();
        double hidden = Math.min(calls, in.nanosFor(entry.announcedBytes));
        owed.add(new Load(gpu.copyCalls, calls - hidden, true));
        owed.add(new Load(gpu.copyCalls, hidden, false));
        owed.stream().filter(load -> load.nanos > 0).forEach(loads::add);
    }
}
