package io.tiermem.sim;

import io.tiermem.api.Tier;
import io.tiermem.sim.Part.Hop;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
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
    /** The bill of the job that this thread is running. */
    @SuppressWarnings("ThreadLocalUsage") // Each machine has its own jobs, and a thread keeps no bill after one.
    private final ThreadLocal<@Nullable Bill> running = new ThreadLocal<>();

    Fabric(Clock clock, Part dram, Injector faults) {
        this.clock = clock;
        this.dram = dram;
        this.faults = faults;
    }

    /** Runs a job when its bytes have been carried, and then charges for its calls to a GPU's driver. */
    void submit(@Nullable Endpoint from, @Nullable Endpoint to, long bytes, boolean demand, Runnable job) {
        var bill = new Bill(clock, demand);
        if (from != null && to != null) {
            bill.announce(from.gpu(), to.gpu(), bytes);
        }
        transfer(from, to, bytes, demand, () -> clock.execute(() -> run(job, bill)));
    }

    private void run(Runnable job, Bill bill) {
        Bill outer = running.get(); // A job that waits on a virtual clock runs other jobs meanwhile.
        running.set(bill);
        try {
            job.run();
        } finally {
            running.set(outer);
            bill.settle(() -> {});
        }
    }

    /** Runs an action once the calls that this thread's job has made so far have taken their time. */
    void finish(Runnable report) {
        Bill bill = running.get();
        if (bill == null) {
            report.run();
        } else {
            bill.settle(report);
        }
    }

    /** Adds to the bill of this thread's job. A call outside a job holds up the GPU's copies, but not its caller. */
    void charge(Gpu gpu, Consumer<Bill.Entry> call) {
        Bill ofJob = running.get();
        Bill bill = ofJob == null ? new Bill(clock, false) : ofJob;
        call.accept(bill.of(gpu));
        if (ofJob == null) {
            bill.settle(() -> {});
        }
    }

    void transfer(@Nullable Endpoint from, @Nullable Endpoint to, long bytes, boolean demand, Runnable done) {
        Gpu caller = from == null || to == null ? null : to.gpu() != null ? to.gpu() : from.gpu();
        var ended = new Join(caller == null ? 1 : 2, done);
        Runnable move = route(from, to, bytes, demand, ended);
        Runnable start = () -> {
            if (caller != null) {
                caller.copyCalls.carry((double) caller.costs.copyCall(), demand, ended);
            }
            move.run();
        };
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
            boolean direct = from.tier() == Tier.NVME && target != null && target.directStorage;
            if (!onHost(from) && !onHost(to) && !direct) {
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
        var carried = new Join(hops.size(), done);
        clock.at(clock.eventTime + latency, () -> {
            for (Hop hop : hops) {
                hop.link().carry(hop.nanosFor(bytes), demand, carried);
            }
        });
    }
}
