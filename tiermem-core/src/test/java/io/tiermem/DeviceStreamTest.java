package io.tiermem;

import static io.tiermem.DeviceRig.PAGE;
import static io.tiermem.DeviceRig.assertFails;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.api.Lease;
import io.tiermem.api.Plan;
import io.tiermem.api.Range;
import io.tiermem.api.Region;
import io.tiermem.api.Tenant;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.sim.Fault;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A stream of 20 layers of about 14 pages, on a GPU that holds 160 pages. */
class DeviceStreamTest {
    static final int LAYERS = 20;
    static final long TENSOR = 2 * PAGE - 100;
    static final long BYTES = LAYERS * 7 * TENSOR;
    static final long HBM = 160;

    @TempDir
    Path folder;

    DeviceRig rig;
    List<List<Range>> steps;
    Plan stream;

    @BeforeEach
    void open() {
        rig = new DeviceRig(folder, BYTES, HBM, 400);
        steps = layers(rig.weights);
        stream = rig.gpu.stream(steps);
    }

    @AfterEach
    void close() {
        rig.close();
    }

    static List<List<Range>> layers(Region weights) {
        return IntStream.range(0, LAYERS)
                .mapToObj(layer -> IntStream.range(7 * layer, 7 * layer + 7)
                        .mapToObj(tensor -> weights.slice(tensor * TENSOR, TENSOR))
                        .toList())
                .toList();
    }

    void step(Plan plan, int step) {
        try (Lease lease = plan.acquire(step)) {
            rig.check(lease, steps.get(step));
        }
    }

    /** Returns the bytes that a pass has copied to the GPU. */
    long pass(Plan plan) {
        long before = rig.memory.stats().bytesWritten(Tier.HBM);
        IntStream.range(0, plan.steps()).forEach(step -> step(plan, step));
        rig.machine.advance(Duration.ofMillis(100));
        return rig.memory.stats().bytesWritten(Tier.HBM) - before;
    }

    long warmPass(Plan plan) {
        pass(plan);
        pass(plan);
        return pass(plan);
    }

    @Test
    void aWarmPassCopiesLittleMoreThanTheOverflowFromDramAndMapsNothing() {
        warmPass(stream);
        long fromDrive = rig.memory.stats().bytesRead(Tier.NVME);
        long mappings = rig.mappingCalls();
        long misses = rig.memory.stats().misses();

        assertThat(pass(stream)).isBetween(BYTES - HBM * PAGE, BYTES - (HBM - 20) * PAGE);
        assertThat(rig.memory.stats().bytesRead(Tier.NVME)).isEqualTo(fromDrive);
        assertThat(rig.mappingCalls()).isEqualTo(mappings).isPositive();
        assertThat(rig.memory.stats().misses()).isGreaterThan(misses);
        assertThat(rig.gpu.stats().peak(Tier.HBM)).isLessThanOrEqualTo(HBM * PAGE);
    }

    @Test
    void whatTheHostCannotKeepComesFromTheDrive() {
        rig.memory.resize(Tier.DRAM, 40 * PAGE);
        warmPass(stream);
        long before = rig.memory.stats().bytesRead(Tier.NVME);
        long copied = pass(stream);
        assertThat(rig.memory.stats().bytesRead(Tier.NVME) - before).isBetween(copied - 40 * PAGE, copied - 20 * PAGE);
    }

    @Test
    void theNextStepMayBeAcquiredBeforeThisOneClosesAtNoCost() {
        warmPass(stream);
        long mappings = rig.mappingCalls();
        Lease current = stream.acquire(0);
        for (int step = 0; step < 3 * LAYERS; step++) {
            Lease next = stream.acquire((step + 1) % LAYERS);
            rig.check(current, steps.get(step % LAYERS));
            current.close();
            current = next;
        }
        current.close();
        assertThat(rig.mappingCalls()).isEqualTo(mappings);
    }

    @Test
    void itFollowsTheBudgetBothWaysWhileAStepIsOpen() {
        warmPass(stream);
        try (Lease open = stream.acquire(3)) {
            rig.memory.resize(Tier.HBM, 80 * PAGE);
            pass(stream);
            rig.check(open, steps.get(3));
        }
        assertThat(warmPass(stream)).isBetween(BYTES - 80 * PAGE, BYTES - 50 * PAGE);
        rig.memory.resize(Tier.HBM, 300 * PAGE);
        assertThat(warmPass(stream)).isZero();
    }

    @Test
    void aBudgetThatKeepsShrinkingIsNotFollowedPageByPage() {
        warmPass(stream);
        rig.memory.resize(Tier.HBM, (HBM - 1) * PAGE);
        pass(stream);
        rig.memory.resize(Tier.HBM, (HBM - 2) * PAGE);
        long warm = warmPass(stream);
        rig.memory.resize(Tier.HBM, (HBM - 4) * PAGE);
        assertThat(pass(stream)).isEqualTo(warm);
    }

    @Test
    void theSmallestBudgetIsThatOfAPlan() {
        long least = steps.stream().mapToLong(rig.memory::footprint).max().orElseThrow();
        rig.memory.resize(Tier.HBM, least);
        pass(stream);
        rig.memory.resize(Tier.HBM, least - PAGE);
        assertThatThrownBy(() -> rig.gpu.stream(steps)).hasMessageEndingWith("the minimum is " + least + " bytes");
        assertFails(Reason.BAD_INPUT, () -> rig.gpu.stream(List.of()));
    }

    @Test
    void aTenantStreamsWithinItsQuotaBesideAnotherStream() {
        warmPass(stream);
        Tenant tenant = rig.memory.tenant("small").quota(Tier.HBM, 60 * PAGE, 60 * PAGE);
        assertThatIllegalArgumentException().isThrownBy(() -> tenant.devices().getFirst().stream(steps));
        Plan other = tenant.devices().getFirst().stream(layers(tenant.map(rig.file.path)));
        long mappings = 0;
        for (int step = 0; step < 5 * LAYERS; step++) {
            mappings = step == 4 * LAYERS ? rig.mappingCalls() : mappings;
            step(other, step % LAYERS);
            step(stream, step % LAYERS);
        }
        assertThat(rig.mappingCalls()).isEqualTo(mappings);
        assertThat(tenant.stats().peak(Tier.HBM)).isEqualTo(60 * PAGE);

        tenant.close();
        assertThatIllegalStateException().isThrownBy(() -> other.acquire(0));
        other.close();
        assertThat(warmPass(stream)).isLessThan(BYTES - (HBM - 20) * PAGE);
    }

    @Test
    void writableRangesKeepTheirAddressesAndTheirBytes() {
        stream.close();
        Region counter = rig.memory.allocate(PAGE);
        Plan mixed = rig.gpu.stream(steps.stream()
                .map(step -> List.of(
                        step.getFirst(),
                        step.getLast(),
                        counter.forWrite(),
                        step.get(1),
                        step.get(2),
                        step.get(3),
                        step.get(4)))
                .toList());
        for (int step = 0; step < 2 * LAYERS; step++) {
            try (Lease lease = mixed.acquire(step % LAYERS);
                    Lease plain = rig.gpu.lease(counter)) {
                rig.check(lease, List.of(steps.get(step % LAYERS).getFirst()));
                assertThat(lease.address(2)).isEqualTo(plain.address());
                rig.machine.run(0, Duration.ZERO, device -> {
                    var bytes = device.write(lease.address(2), Long.BYTES);
                    bytes.set(JAVA_LONG, 0, bytes.get(JAVA_LONG, 0) + 1);
                });
            }
        }
        try (Lease lease = rig.memory.lease(counter)) {
            assertThat(lease.segment().get(JAVA_LONG, 0)).isEqualTo(2 * LAYERS);
        }
    }

    @Test
    void aStalledCopyTimesOutAndTheStreamGoesOn() {
        warmPass(stream);
        rig.machine.inject(Fault.stall(Tier.HBM, Duration.ofSeconds(5)));
        Duration start = rig.machine.elapsed();
        assertFails(Reason.TIMEOUT, () -> pass(stream));
        assertThat(rig.machine.elapsed().minus(start)).isBetween(DeviceRig.TIMEOUT, DeviceRig.TIMEOUT.plusMillis(50));
        rig.machine.advance(Duration.ofSeconds(5));
        pass(stream);
        assertThat(rig.gpu.stats().pinned(Tier.HBM)).isZero();
    }

    @Test
    void aLostGpuFailsTheStepsThatStream() {
        warmPass(stream);
        rig.machine.inject(Fault.lost(0));
        assertFails(
                Reason.UNAVAILABLE,
                () -> IntStream.range(0, LAYERS)
                        .forEach(step -> stream.acquire(step).close()));
        stream.close();
        assertThat(rig.gpu.stats().used(Tier.HBM)).isZero();
    }

    @Test
    void onceTheFileHasChangedEveryStepFails() throws IOException {
        rig.memory.resize(Tier.DRAM, PAGE);
        warmPass(stream);
        rig.changeFile();
        assertFails(Reason.FILE_CHANGED, () -> pass(stream));
        IntStream.range(0, LAYERS).forEach(step -> assertFails(Reason.FILE_CHANGED, () -> stream.acquire(step)));
    }

    @Test
    void anOpenLeaseOutlivesTheStreamAndThenTheMemoryIsFree() {
        pass(stream);
        Lease lease = stream.acquire(0);
        stream.close();
        stream.close();
        rig.check(lease, steps.getFirst());
        assertThatIllegalStateException().isThrownBy(() -> stream.acquire(1)).withMessage("The stream is closed");
        lease.close();
        assertThatIllegalStateException().isThrownBy(lease::address);
        rig.machine.advance(Duration.ofSeconds(1));
        assertThat(rig.gpu.stats().used(Tier.HBM)).isZero();
    }

    @Test
    void closingItFailsAStepThatWaitsForItsPages() {
        rig.machine.launch(0, Duration.ofNanos(1000), _ -> stream.close());
        assertThatIllegalStateException().isThrownBy(() -> stream.acquire(0)).withMessage("The stream is closed");
        rig.machine.advance(Duration.ofSeconds(1));
        assertThat(rig.gpu.stats().used(Tier.HBM)).isZero();
    }

    /** The steps share, repeat and overlap ranges, and several stay open while budgets change and copies fail. */
    @Test
    void anyStepsInAnyOrderGiveTheFilesBytes() {
        stream.close();
        for (int seed = 0; seed < 30; seed++) {
            var random = new SplittableRandom(seed);
            List<Range> pool = random.longs(60, 0, BYTES - 6 * PAGE)
                    .mapToObj(at -> rig.weights.slice(at, random.nextInt(8) == 0 ? 0 : random.nextLong(6 * PAGE)))
                    .toList();
            steps = IntStream.range(0, random.nextInt(1, 25))
                    .mapToObj(_ -> random.ints(random.nextInt(4), 0, 60)
                            .mapToObj(pool::get)
                            .toList())
                    .toList();
            try (Plan plan = rig.gpu.stream(steps)) {
                wander(plan, random);
            }
            rig.machine.advance(Duration.ofSeconds(1));
            assertThat(rig.memory.stats().pinned(Tier.HBM) + rig.memory.stats().pinned(Tier.DRAM))
                    .isZero();
        }
    }

    private void wander(Plan plan, SplittableRandom random) {
        List<Map.Entry<Integer, Lease>> open = new ArrayList<>();
        for (int turn = 0, step = 0; turn < 80; turn++) {
            step = (step + (random.nextInt(5) == 0 ? random.nextInt(steps.size()) : 1)) % steps.size();
            if (turn % 30 == 0) {
                rig.memory.resize(Tier.HBM, random.nextLong(84, 110) * PAGE);
            } else if (random.nextInt(10) == 0) {
                rig.machine.inject(Fault.error(Tier.NVME));
            }
            try {
                open.add(Map.entry(step, plan.acquire(step)));
            } catch (TierMemException e) {
                assertThat(e.reason()).isEqualTo(Reason.IO);
            }
            open.forEach(each -> rig.check(each.getValue(), steps.get(each.getKey())));
            for (int keep = turn == 79 ? 0 : random.nextInt(4); open.size() > keep; ) {
                open.remove(random.nextInt(open.size())).getValue().close();
            }
        }
    }
}
