package io.tiermem.planner;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;

import io.tiermem.TierMem;
import io.tiermem.api.Plan;
import io.tiermem.api.Range;
import io.tiermem.api.Region;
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
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Runs passes over a model through the production runtime, on an emulated machine that only counts bytes.
 *
 * <p>The GPUs all do the same, so one is emulated, with its share of each layer and of the host's tiers. A large model
 * gets larger pages, and every cost for each page grows with them, so that the time for each byte stays. A tier that the
 * hardware lacks, but that the runtime needs, holds next to nothing and takes no time. Experts
 * that are leased on demand stay outside the runtime: each of their layers waits for its share of {@link CachedExperts}.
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

    /**
     * What each pass does.
     *
     * @param kvBytes it reads beside the weights
     * @param expertsUsed the share of the experts that it computes with
     */
    record Work(Model model, double kvBytes, double expertsUsed, CachedExperts experts, double computeSeconds) {
        Work computingFor(double seconds) {
            return new Work(model, kvBytes, expertsUsed, experts, seconds);
        }

        /** Returns the bytes that the plan has for a step. */
        double planned(Model.Step step) {
            return step.shared() + kvInStep() + (experts.onDemand() ? 0 : step.experts());
        }

        double plannedBytes() {
            return model.steps().stream().mapToDouble(this::planned).sum();
        }

        private double kvInStep() {
            return kvBytes / model.steps().size();
        }
    }

    private static final Profile FREE = Profile.of("absent", 1e18, Duration.ZERO);
    private static final Duration MAP = Duration.ofNanos(38_000);
    private static final Duration UNMAP = Duration.ofNanos(26_000);
    private static final Duration CREATE = Duration.ofNanos(193_000);
    private static final Duration RELEASE = Duration.ofNanos(23_000);
    private static final Duration COPY_CALL = Duration.ofNanos(5_000);

    /** On a GPU a range stays or streams whole, so a layer is cut into about as many as it has tensors. */
    private static final int RANGES_IN_STEP = 16;

    private final Work work;
    private final Hardware hardware;
    private final long pageSize;
    private final long bytes;
    private final double bytesComputed;
    private final int expertLayers;
    private final CachedExperts expertsOfOneGpu;
    private final EmulatedMachine machine;
    private final TieredMemory memory;
    private int expertLayersDone;

    private Rehearsal(Work work, Hardware whole, long pageSize) {
        this.work = work;
        this.pageSize = pageSize;
        hardware = work.experts.rest(whole);
        bytes = (long) (work.plannedBytes() / hardware.gpus());
        bytesComputed = work.model.bytesRead(work.expertsUsed) + work.kvBytes;
        expertLayers = Math.max(1, work.model.expertLayers());
        expertsOfOneGpu = work.experts.forOneOf(hardware.gpus());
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
                .allocation(scaled(CREATE), scaled(RELEASE))
                .copyCall(scaled(COPY_CALL))
                .build();
        TierMem builder =
                TierMem.builder().backend(machine).dram(dram.capacity()).timeout(Duration.ofDays(365));
        builder = hardware.has(Tier.HBM) ? builder.hbm(hbm.capacity()) : builder;
        memory = (hardware.has(Tier.CXL) ? builder.cxl(cxl.capacity()) : builder).build();
    }

    /** Returns the smallest page with which each GPU's share of some bytes has at most so many. */
    static long pageSize(double bytesForEachGpu, int pages) {
        long size = PAGE_SIZE;
        while (bytesForEachGpu / size > pages) {
            size *= 2;
        }
        return size;
    }

    /** Runs passes until they repeat. A timeline takes samples of the last. */
    static Pass run(Work work, Hardware hardware, long pageSize, @Nullable Timeline timeline) {
        try (var rehearsal = new Rehearsal(work, hardware, pageSize)) {
            return rehearsal.time(timeline);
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

    private Plan plan() {
        Region file = memory.map(machine.file(bytes));
        List<List<Range>> steps = new ArrayList<>();
        double at = 0;
        for (Model.Step step : work.model.steps()) {
            double start = at;
            double part = work.planned(step) / RANGES_IN_STEP;
            steps.add(IntStream.range(0, RANGES_IN_STEP)
                    .mapToObj(i -> slice(file, start + i * part, start + (i + 1) * part))
                    .toList());
            at += work.planned(step);
        }
        return hardware.has(Tier.HBM) ? memory.devices().getFirst().stream(steps) : memory.plan(steps);
    }

    private Range slice(Region file, double from, double to) {
        long start = Math.min(bytes, (long) (from / hardware.gpus()));
        return file.slice(start, Math.min(bytes, (long) (to / hardware.gpus())) - start);
    }

    private Pass time(@Nullable Timeline timeline) {
        var loop = new LayerLoop(machine, plan());
        loop.plan().acquire(0).close(); // A stream chooses what stays when it is first used.
        machine.advance(Duration.ofHours(1)); // The plan loads what it keeps.
        loop.secondsPerPass(1, (_, step) -> compute(step, null));
        sample(timeline);
        Stats before = memory.stats();
        double seconds = loop.secondsPerPass(1, (_, step) -> compute(step, timeline));
        Stats after = memory.stats();
        Map<Tier, Double> held = new EnumMap<>(Tier.class);
        Map<Tier, Double> read = new EnumMap<>(Tier.class);
        for (Tier tier : Tier.values()) {
            double streamed = (double) (after.bytesRead(tier) - before.bytesRead(tier)) * hardware.gpus();
            held.put(tier, (double) after.used(tier) * hardware.gpus() + work.experts.held(tier));
            read.put(tier, streamed + work.experts.read(tier));
        }
        return new Pass(work.experts.onDemand() ? Math.max(seconds, transferFloor(read)) : seconds, held, read);
    }

    /** The plan streams on while the engine waits for experts, but both cross the same drive and link. */
    private double transferFloor(Map<Tier, Double> read) {
        var pass = new Pass(0, Map.of(), read);
        double floor = (pass.read(Tier.DRAM) + pass.read(Tier.CXL)) / hardware.linkBandwidth();
        for (Tier tier : hardware.tiers().keySet()) {
            floor = Math.max(floor, pass.read(tier) / hardware.bandwidth(tier));
        }
        return floor;
    }

    private void compute(int index, @Nullable Timeline timeline) {
        Model.Step step = work.model.steps().get(index);
        sample(timeline);
        if (work.experts.onDemand() && step.experts() > 0) {
            advance(work.experts.waitSeconds() / expertLayers);
            expertLayersDone++;
            sample(timeline);
        }
        double computed = step.shared() + step.experts() * work.expertsUsed + work.kvInStep();
        advance(work.computeSeconds * computed / bytesComputed);
        sample(timeline);
    }

    private void advance(double seconds) {
        machine.advance(Duration.ofNanos(Math.round(seconds * 1e9)));
    }

    private void sample(@Nullable Timeline timeline) {
        if (timeline != null) {
            timeline.add(
                    machine.elapsed().toNanos(),
                    memory.stats(),
                    expertsOfOneGpu,
                    (double) expertLayersDone / expertLayers);
        }
    }

    @Override
    public void close() {
        memory.close();
    }
}
