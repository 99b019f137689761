package io.tiermem.planner;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;

import io.tiermem.TierMem;
import io.tiermem.api.Lease;
import io.tiermem.api.Range;
import io.tiermem.api.Region;
import io.tiermem.api.Side;
import io.tiermem.api.Stats;
import io.tiermem.api.Tier;
import io.tiermem.api.TieredMemory;
import io.tiermem.sim.EmulatedMachine;
import io.tiermem.sim.Profile;
import io.tiermem.sim.internal.Emulator;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import org.jspecify.annotations.Nullable;

/**
 * Runs passes over a model through the production runtime, on an emulated machine that only counts bytes.
 *
 * <p>The GPUs all do the same, so one is emulated, with its share of each layer and of the host's tiers. A large model
 * gets larger pages, and every cost for each page grows with them, so that the time for each byte stays. A tier that the
 * hardware lacks, but that the runtime needs, holds next to nothing and takes no time.
 */
final class Rehearsal implements AutoCloseable {
    /** The steady state of one pass, over all GPUs. */
    record Pass(double seconds, Map<Tier, Double> held, Map<Tier, Double> read) {
        double held(Tier tier) {
            return held.getOrDefault(tier, 0.0);
        }

        double read(Tier tier) {
            return read.getOrDefault(tier, 0.0);
        }
    }

    /** From this share of the experts up, all are in the plan and prefetched. */
    static final double ALL_EXPERTS = 0.9;

    /** Passes that choose experts at random differ, and need a mean. The others repeat. */
    private static final int RANDOM_PASSES = 4;

    private static final Profile FREE = Profile.of("absent", 1e18, Duration.ZERO);
    private static final Duration MAP = Duration.ofNanos(38_000);
    private static final Duration UNMAP = Duration.ofNanos(26_000);

    private final Hardware hardware;
    private final long pageSize;
    private final long bytes;
    private final double expertsUsed;
    private final EmulatedMachine machine;
    private final TieredMemory memory;
    private final Side side;
    private final List<List<Range>> planned = new ArrayList<>();

    /** For each step, the pages of the experts that are leased on demand. */
    private final List<List<Range>> routed = new ArrayList<>();

    private final SplittableRandom random = new SplittableRandom(1);

    private Rehearsal(Hardware hardware, double totalBytes, double expertsUsed, long pageSize) {
        this.hardware = hardware;
        this.pageSize = pageSize;
        this.expertsUsed = expertsUsed;
        bytes = (long) (totalBytes / hardware.gpus());
        Profile hbm = share(Tier.HBM);
        Profile dram = share(Tier.DRAM);
        Profile cxl = share(Tier.CXL);
        Profile link = hardware.link();
        machine = Emulator.builder(pageSize)
                .countOnly()
                .gpus(1, hbm)
                .hostLink(link == null ? FREE : link.withLatency(scaled(link.latency())))
                .dram(dram)
                .cxl(cxl)
                .nvme(share(Tier.NVME))
                .mapping(scaled(MAP), scaled(UNMAP))
                .build();
        TierMem builder =
                TierMem.builder().backend(machine).dram(dram.capacity()).timeout(Duration.ofDays(365));
        builder = hardware.has(Tier.HBM) ? builder.hbm(hbm.capacity()) : builder;
        memory = (hardware.has(Tier.CXL) ? builder.cxl(cxl.capacity()) : builder).build();
        side = hardware.has(Tier.HBM) ? memory.devices().getFirst() : memory;
    }

    /** Returns the smallest page with which each GPU's share of some bytes has at most so many. */
    static long pageSize(double bytesForEachGpu, int pages) {
        long size = PAGE_SIZE;
        while (bytesForEachGpu / size > pages) {
            size *= 2;
        }
        return size;
    }

    /**
     * Runs a model beside {@code kvBytes} of KV, which each pass reads too, with so much compute in each pass.
     *
     * @param timeline takes samples of the passes that are timed
     */
    static Pass run(
            Model model,
            Hardware hardware,
            double kvBytes,
            double expertsUsed,
            double computeSeconds,
            long pageSize,
            @Nullable Timeline timeline) {
        try (var rehearsal = new Rehearsal(hardware, model.bytesRead(1) + kvBytes, expertsUsed, pageSize)) {
            double kvInStep = kvBytes / model.steps().size();
            rehearsal.layOut(model, kvInStep);
            double secondsPerByte = computeSeconds / (model.bytesRead(expertsUsed) + kvBytes);
            return rehearsal.time(
                    model.steps().stream()
                            .map(step -> (step.shared() + step.experts() * expertsUsed + kvInStep) * secondsPerByte)
                            .map(seconds -> Duration.ofNanos(Math.round(seconds * 1e9)))
                            .toList(),
                    timeline);
        }
    }

    private Duration scaled(Duration time) {
        return time.multipliedBy(pageSize / PAGE_SIZE);
    }

    /** Returns one GPU's share of a tier, in whole pages and no larger than can be used. */
    private Profile share(Tier tier) {
        if (!hardware.has(tier)) {
            return FREE.withCapacity(pageSize);
        }
        double useful = Math.min(hardware.capacity(tier) / hardware.gpus(), 2.0 * (bytes + pageSize));
        long spare = tier == Tier.CXL ? 1 : 0; // The frame that the runtime holds back would grow with the page.
        Profile whole = hardware.profile(tier);
        return whole.withBandwidth(hardware.bandwidth(tier) / hardware.gpus())
                .withLatency(scaled(whole.latency()))
                .withCapacity(((long) Math.ceil(useful / pageSize) + spare) * pageSize);
    }

    private void layOut(Model model, double kvInStep) {
        Region file = memory.map(machine.file(bytes));
        boolean onDemand = expertsUsed < ALL_EXPERTS;
        double at = 0;
        for (Model.Step step : model.steps()) {
            double size = step.shared() + kvInStep + (onDemand ? 0 : step.experts());
            planned.add(List.of(slice(file, at, at + size)));
            at += size;
        }
        for (Model.Step step : model.steps()) {
            Range experts = slice(file, at, at + (onDemand ? step.experts() : 0));
            routed.add(pages(experts, (long) (at / hardware.gpus())));
            at += onDemand ? step.experts() : 0;
        }
    }

    private Range slice(Region file, double from, double to) {
        long start = Math.min(bytes, (long) (from / hardware.gpus()));
        return file.slice(start, Math.min(bytes, (long) (to / hardware.gpus())) - start);
    }

    /** Returns a byte of each page that begins in a range, so that no page belongs to two steps. */
    private List<Range> pages(Range range, long offset) {
        List<Range> pages = new ArrayList<>();
        for (long at = Math.floorMod(-offset, pageSize); at < range.byteSize(); at += pageSize) {
            pages.add(range.slice(at, 1));
        }
        return pages;
    }

    private Pass time(List<Duration> compute, @Nullable Timeline timeline) {
        if (hardware.has(Tier.HBM)) {
            loadExperts(memory);
        }
        loadExperts(side);
        var loop = new LayerLoop(machine, side.plan(planned));
        machine.advance(Duration.ofHours(1)); // The plan loads what it keeps.
        int passes = expertsUsed < ALL_EXPERTS ? RANDOM_PASSES : 1;
        loop.secondsPerPass(passes, (_, step) -> compute(step, compute.get(step), null));
        sample(timeline);
        Stats before = memory.stats();
        double seconds = loop.secondsPerPass(passes, (_, step) -> compute(step, compute.get(step), timeline));
        Stats after = memory.stats();
        Map<Tier, Double> held = new EnumMap<>(Tier.class);
        Map<Tier, Double> read = new EnumMap<>(Tier.class);
        for (Tier tier : Tier.values()) {
            held.put(tier, (double) after.used(tier) * hardware.gpus());
            read.put(tier, (double) (after.bytesRead(tier) - before.bytesRead(tier)) * hardware.gpus() / passes);
        }
        return new Pass(seconds, held, read);
    }

    /** Fills a side as long use would, with the same share of each layer's experts. */
    private void loadExperts(Side into) {
        int most = routed.stream().mapToInt(List::size).max().orElse(0);
        for (int page = 0; page < most; page++) {
            for (List<Range> step : routed) {
                if (page < step.size()) {
                    into.lease(step.get(page)).close();
                }
            }
        }
    }

    private void compute(int step, Duration time, @Nullable Timeline timeline) {
        List<Range> chosen = routed.get(step).stream()
                .filter(_ -> random.nextDouble() < expertsUsed)
                .toList();
        try (Lease _ = chosen.isEmpty() ? null : side.lease(chosen)) {
            sample(timeline);
            machine.advance(time);
            sample(timeline);
        }
    }

    private void sample(@Nullable Timeline timeline) {
        if (timeline != null) {
            timeline.add(machine.elapsed().toNanos(), memory.stats());
        }
    }

    @Override
    public void close() {
        memory.close();
    }
}
