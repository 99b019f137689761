package io.tiermem.sim;

import io.tiermem.api.Tier;
import io.tiermem.sim.Part.Hop;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Decides when a transfer ends. It has one stage, or two if it stops in the host's memory. A stage waits out the latency
 * of its source, its link and its target, then loads all of them at once, and ends when the slowest has carried the bytes.
 */
final class Fabric {
    /** What a job costs at the least, for handing it to a thread and remapping on the host. Assumed. */
    private static final long JOB_NANOS = 10_000;

    private final Clock clock;
    private final Part dram;
    private final Injector faults;

    Fabric(Clock clock, Part dram, Injector faults) {
        this.clock = clock;
        this.dram = dram;
        this.faults = faults;
    }

    void transfer(@Nullable Endpoint from, @Nullable Endpoint to, long bytes, boolean demand, Runnable done) {
        Runnable move = route(from, to, bytes, demand, done);
        Gpu target = to == null ? null : to.gpu();
        Runnable start = target == null ? move : () -> target.map(demand, move);
        clock.after(JOB_NANOS, () -> faults.disturb(from, () -> faults.disturb(to, start)));
    }

    private Runnable route(@Nullable Endpoint from, @Nullable Endpoint to, long bytes, boolean demand, Runnable done) {
        Gpu source = from == null ? null : from.gpu();
        Gpu target = to == null ? null : to.gpu();
        List<Hop> out = new ArrayList<>();
        List<Hop> in = new ArrayList<>();
        if (from != null) {
            out.add(from.part().read());
        }
        if (to != null) {
            in.add(to.part().write());
        }
        if (source != null && target != null && source.peerLink != null && target.peerLink != null) {
            out.add(source.peerLink.read());
            // It is one link with two ends, so its latency counts once.
            Hop arrival = target.peerLink.write();
            in.add(new Hop(arrival.link(), arrival.bytesPerSecond(), 0));
        } else if (from != null && to != null) {
            if (source != null) {
                out.add(source.hostLink.read());
            }
            if (target != null) {
                in.add(target.hostLink.write());
            }
            if (!onHost(from) && !onHost(to)) {
                out.add(dram.write());
                in.add(dram.read());
                return () -> stage(out, bytes, demand, () -> stage(in, bytes, demand, done));
            }
        }
        out.addAll(in);
        return out.isEmpty() ? done : () -> stage(out, bytes, demand, done);
    }

    private static boolean onHost(Endpoint place) {
        return place.tier() == Tier.DRAM || place.tier() == Tier.CXL;
    }

    private void stage(List<Hop> hops, long bytes, boolean demand, Runnable done) {
        long latency = 0;
        for (Hop hop : hops) {
            latency += hop.latencyNanos();
        }
        int[] left = {hops.size()};
        Runnable carried = () -> {
            if (--left[0] == 0) {
                done.run();
            }
        };
        clock.at(clock.eventTime + latency, () -> {
            for (Hop hop : hops) {
                hop.link().carry(bytes * 1e9 / hop.bytesPerSecond(), demand, carried);
            }
        });
    }
}
