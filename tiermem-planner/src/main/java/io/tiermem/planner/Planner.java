package io.tiermem.planner;

import io.tiermem.api.Sizes;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TieredMemory;
import io.tiermem.planner.Estimate.Placed;
import io.tiermem.planner.Rehearsal.Pass;
import io.tiermem.planner.Rehearsal.Work;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Says what a model does on some hardware. The engine's compute comes from a roofline, and everything that moves between
 * tiers from a {@link Rehearsal} and its {@link CachedExperts}. docs/planner.md has the rules.
 *
 * @param pageSize of the emulation, or 0 for one that answers quickly
 */
public record Planner(Model model, Hardware hardware, Prices prices, Workload workload, long pageSize) {
    /** The batch sizes of a sweep, unless a user names others. */
    public static final List<Integer> DOUBLING =
            IntStream.rangeClosed(0, 12).mapToObj(power -> 1 << power).toList();

    private static final double MOST_BYTES_FOR_EACH_GPU = 8e12;
    private static final int MOST_PAGES = 500_000;
    private static final int PAGES_ALONE = 20_000;
    private static final int PAGES_IN_SWEEP = 4_000;
    private static final int EXPERT_USES_ALONE = 100_000;
    private static final int EXPERT_USES_IN_SWEEP = 30_000;
    private static final double MOST_SECONDS = 1e7;

    /**
     * The estimates of the batch sizes that fit, in the order asked.
     *
     * @param problem why the first of the others does not fit, or null if all do
     */
    public record Sweep(List<Estimate> estimates, @Nullable String problem) {}

    /** A pass's compute, and whether arithmetic or reading memory takes the greater part of it. */
    private record Compute(double seconds, boolean arithmetic) {}

    private record Run(Work work, Pass pass, Compute compute, Hardware hardware) {}

    public Planner {
        if (pageSize != 0
                && (pageSize < TieredMemory.PAGE_SIZE || pageSize > 1 << 30 || Long.bitCount(pageSize) != 1)) {
            throw Errors.badInput(
                    "cannot emulate pages of " + Sizes.format(pageSize) + "; give a power of two from 2MiB to 1GiB");
        }
        if (workload.routing() == null && model.expertLayers() > 0) {
            workload = workload.withRouting(Conversation.seeded(model));
        }
    }

    /** Estimates some batch sizes, and leaves out those that do not fit. Several share the time, on larger pages. */
    public Sweep sweep(List<Integer> batches) {
        List<Estimate> estimates = new ArrayList<>();
        String problem = null;
        for (int batch : batches) {
            try {
                estimates.add(estimate(batch, batches.size() == 1));
            } catch (TierMemException e) {
                if (e.reason() != TierMemException.Reason.NO_CAPACITY) {
                    throw e;
                } else if (problem == null) {
                    problem = (batch > 1 ? "at batch " + batch + " " : "") + e.getMessage();
                }
            }
        }
        return new Sweep(List.copyOf(estimates), problem);
    }

    /**
     * Estimates one batch size.
     *
     * @throws TierMemException for no capacity, if it does not fit
     */
    public Estimate estimate(int batch) {
        return estimate(batch, true);
    }

    private Estimate estimate(int batch, boolean alone) {
        double kv = batch * model.kv().bytes(workload.meanLength());
        requireRoom(kv);
        long page = pageSize((model.bytesRead(1) + kv) / hardware.gpus(), alone ? PAGES_ALONE : PAGES_IN_SWEEP);
        int uses = alone ? EXPERT_USES_ALONE : EXPERT_USES_IN_SWEEP;
        Run decode = run(batch, workload.meanLength(), kv, page, uses);
        List<Placed> placement = placement(decode.pass, model.bytesRead(1) + kv);
        PrefixHits hits = PrefixHits.of(this, placement);
        double fresh = Math.max(1, workload.context() * (1 - hits.rate()));
        double firstToken = run(batch * fresh, workload.context() - fresh / 2, kv, page, uses)
                        .pass
                        .seconds()
                + batch * hits.secondsToLoad();
        double step = decode.pass.seconds();
        return new Estimate(
                batch,
                step,
                Math.min(step, decode.compute.seconds),
                firstToken,
                batch / (workload.output() == 0 ? step : step + (firstToken - step) / workload.output()),
                bottleneck(decode),
                placement,
                (long) kv,
                hits.rate(),
                prices.perHour(hardware),
                page);
    }

    /** Rehearses an estimate's decoding again, and returns what one GPU and its share of the host did. */
    public Timeline timeline(Estimate estimate) {
        double kv = (double) estimate.kvBytes();
        Run decode = run(estimate.batch(), workload.meanLength(), kv, estimate.pageSize(), EXPERT_USES_ALONE);
        var timeline = new Timeline();
        Rehearsal.run(decode.work, decode.hardware, estimate.pageSize(), timeline);
        return timeline;
    }

    /** Returns what a cached prompt takes for each of its tokens, with its windows and its recurrent state. */
    public double cachedBytesPerToken() {
        return model.kv().bytes(workload.context()) / workload.context();
    }

    /** Throws if the tiers are plainly too small. */
    private void requireRoom(double kv) {
        double needed = model.bytesRead(1) + kv;
        double memory = hardware.capacity(Tier.HBM) + hardware.capacity(Tier.DRAM) + hardware.capacity(Tier.CXL);
        if (needed > memory + hardware.capacity(Tier.NVME)) {
            throw Errors.doesNotFit((kv > 0 ? "weights and KV need " : "its weights need ") + Units.size(needed)
                    + ", and the tiers hold " + Units.size(memory + hardware.capacity(Tier.NVME))
                    + "; add or enlarge a tier, as with --cxl or --nvme");
        } else if (needed > memory && hardware.capacity(Tier.NVME) < model.bytes()) {
            throw Errors.doesNotFit("it streams from its files, which need " + Units.size((double) model.bytes())
                    + " of the drive; enlarge --nvme");
        }
    }

    private long pageSize(double share, int pages) {
        if (share > MOST_BYTES_FOR_EACH_GPU) {
            throw Errors.doesNotFit("the planner emulates up to " + Units.size(MOST_BYTES_FOR_EACH_GPU)
                    + " for each GPU, not " + Units.size(share) + "; add GPUs, or lower the batch");
        } else if (pageSize > 0 && share / pageSize > MOST_PAGES) {
            throw Errors.badInput("pages of " + Sizes.format(pageSize) + " are too many to emulate for "
                    + Units.size(share) + "; raise --page-size, or leave it out");
        }
        return pageSize > 0 ? pageSize : Rehearsal.pageSize(share, pages);
    }

    /** Runs passes of so many tokens, each of which attends to so many others. */
    private Run run(double tokens, double attended, double kv, long page, int expertUses) {
        Compute compute = compute(tokens, attended, kv);
        double used = expertsUsed(tokens);
        Conversation routing = workload.routing();
        CachedExperts experts = routing != null && CachedExperts.needed(model, hardware, kv, used)
                ? CachedExperts.of(model, hardware, routing, (int) Math.ceil(tokens), kv, expertUses)
                : CachedExperts.NONE;
        var work = new Work(model, kv, used, experts, compute.seconds);
        Pass pass = rehearse(work, hardware, page);
        double streamed = pass.read(Tier.NVME) - experts.read(Tier.NVME);
        Measured measured = hardware.measured();
        if (measured == null || !measured.contended() || streamed <= 0) {
            return new Run(work, pass, compute, hardware);
        }
        var both = measured.together(compute.seconds, streamed, hardware.bandwidth(Tier.NVME));
        Hardware slowed = hardware.withDrive(both.drive());
        Work slower = work.computingFor(compute.seconds * both.slowdown());
        return new Run(slower, rehearse(slower, slowed, page), new Compute(slower.computeSeconds(), true), slowed);
    }

    /** Returns the share of the experts that some tokens of different sequences use between them. */
    private double expertsUsed(double tokens) {
        Conversation routing = workload.routing();
        return routing == null ? 1 : 1 - Math.pow(1 - routing.meanChosen() / model.expertsPerLayer(), tokens);
    }

    private Pass rehearse(Work work, Hardware on, long page) {
        if (work.computeSeconds() > MOST_SECONDS) {
            throw Errors.badInput("one pass would compute for months; lower --batch or --context, or raise --tflops");
        }
        Pass pass;
        try {
            pass = Rehearsal.run(work, on, page, null);
        } catch (TierMemException e) {
            if (e.reason() != TierMemException.Reason.NO_CAPACITY && e.reason() != TierMemException.Reason.TIMEOUT) {
                throw e;
            }
            double largest =
                    model.steps().stream().mapToDouble(work::planned).max().orElseThrow();
            throw Errors.doesNotFit("one layer needs up to "
                    + Units.size(largest + work.experts().held(on.top()))
                    + " at once, in whole pages; enlarge --"
                    + Units.key(on.top()));
        }
        if (!on.has(Tier.NVME) && pass.read(Tier.NVME) > 0) {
            throw Errors.doesNotFit("the host must also keep a copy of what streams through the GPU, and lacks room"
                    + " for it; enlarge --dram or --cxl, or add --nvme");
        }
        return pass;
    }

    /** Weights and attention each take the longer of reading their bytes and doing their arithmetic. */
    private Compute compute(double tokens, double attended, double kv) {
        double flops = hardware.flops() * hardware.gpus();
        double secondsPerByte = secondsPerByte(model.bytesRead(1) + kv);
        double weightsRead = model.bytesRead(expertsUsed(tokens)) * secondsPerByte;
        double products = 2 * model.activeParameters() * tokens / flops;
        double kvRead = kv * secondsPerByte;
        double attention = model.kv().operations(attended) * tokens / flops;
        double seconds = Math.max(weightsRead, products) + Math.max(kvRead, attention);
        double arithmetic = (products > weightsRead ? products : 0) + (attention > kvRead ? attention : 0);
        return new Compute(
                Math.max(seconds, 1e-9 * model.steps().size()),
                arithmetic > seconds / 2 || hardware.measured() != null);
    }

    private double secondsPerByte(double bytes) {
        Measured measured = hardware.measured();
        if (measured != null) {
            return measured.seconds() / model.bytesRead(expertsUsed(1));
        }
        double inCxl = shareReadInCxl(bytes);
        return (1 - inCxl) / hardware.bandwidth(hardware.top())
                + (inCxl > 0 ? inCxl / hardware.bandwidth(Tier.CXL) : 0);
    }

    /** A host computes from CXL in place. */
    private double shareReadInCxl(double bytes) {
        return hardware.has(Tier.HBM)
                ? 0
                : Math.clamp(bytes - hardware.capacity(Tier.DRAM), 0, hardware.capacity(Tier.CXL)) / bytes;
    }

    private List<Placed> placement(Pass pass, double bytes) {
        List<Placed> placement = new ArrayList<>();
        double left = bytes;
        for (Tier tier : hardware.tiers().keySet()) {
            double capacity = hardware.capacity(tier);
            double held = Math.min(tier == Tier.NVME ? Math.max(0, left) : pass.held(tier), Math.min(bytes, capacity));
            left -= held;
            placement.add(new Placed(tier, (long) held, (long) capacity, (long) pass.read(tier)));
        }
        return List.copyOf(placement);
    }

    /** Names what is busy for the longest in a step. Stalls that no bandwidth explains are the cost of each page. */
    private static String bottleneck(Run run) {
        Hardware on = run.hardware;
        Map<String, Double> busy = new HashMap<>();
        double moved = 0;
        double moving = 0;
        for (Tier tier : on.tiers().keySet()) {
            busy.put(Units.key(tier), run.pass.read(tier) / on.bandwidth(tier));
            moved += run.pass.read(tier);
            moving += run.pass.read(tier) / on.bandwidth(tier);
        }
        double link = moved / on.linkBandwidth();
        busy.put("link", link);
        double stalled =
                run.pass.seconds() - run.compute.seconds - run.work.experts().waitSeconds();
        busy.put("transfer_overhead", Math.max(moving, link) < 0.8 * stalled ? stalled : 0);
        if (run.compute.arithmetic) {
            busy.put("compute", run.compute.seconds);
        } else {
            double inCxl = on.has(Tier.CXL) && !on.has(Tier.HBM) ? run.pass.held(Tier.CXL) / on.bandwidth(Tier.CXL) : 0;
            busy.merge(
                    Units.key(inCxl > run.compute.seconds / 2 ? Tier.CXL : on.top()), run.compute.seconds, Double::sum);
        }
        return Collections.max(busy.entrySet(), Map.Entry.comparingByValue()).getKey();
    }
}
