package io.tiermem.sim;

import static io.tiermem.sim.Rig.JOB;
import static io.tiermem.sim.Rig.round;
import static io.tiermem.sim.Rig.taking;
import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.api.Tier;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;

/** When transfers end, against sums done by hand. */
class TimingTest {
    final Rig rig = new Rig(round());

    @Test
    void theSlowestOfSourceLinkAndTargetSetsThePace() {
        assertThat(rig.time(2, rig.platform.cxl(), rig.gpu(0))).containsExactly(JOB + 100, JOB + 200);
        var slowSource = new Rig(round().cxl(taking(300)));
        assertThat(slowSource.time(1, slowSource.platform.cxl(), slowSource.gpu(0)))
                .containsExactly(JOB + 300);
        var slowTarget = new Rig(round().gpus(1, taking(400)));
        assertThat(slowTarget.time(1, slowTarget.platform.cxl(), slowTarget.gpu(0)))
                .containsExactly(JOB + 400);
    }

    @Test
    void latenciesOverlap() {
        var far = new Rig(round().nvme(taking(1000).withLatency(Duration.ofMillis(5))));
        assertThat(far.time(2, far.drive, far.platform.dram())).containsExactly(JOB + 6000, JOB + 7000);
    }

    @Test
    void aDriveReachesAGpuInTwoStagesThatPipeline() {
        assertThat(rig.time(2, rig.drive, rig.gpu(0))).containsExactly(JOB + 1100, JOB + 2100);
    }

    @Test
    void gpusCopyThroughTheHostUnlessTheyAreLinked() {
        assertThat(rig.time(1, rig.gpu(0), rig.gpu(1))).containsExactly(JOB + 200);
        var linked = new Rig(round().peerLink(taking(20)));
        assertThat(linked.time(1, linked.gpu(0), linked.gpu(1))).containsExactly(JOB + 20);
    }

    @Test
    void demandGetsHalfOfABusyLinkAndNoMore() {
        List<Long> background = rig.start(8, rig.platform.dram(), rig.gpu(0), false);
        assertThat(rig.time(2, rig.platform.dram(), rig.gpu(0))).containsExactly(JOB + 200, JOB + 400);
        assertThat(background.getLast()).isEqualTo(JOB + 1000);
    }

    @Test
    void gpusContendForASharedSourceButNotForEachOthersLinks() {
        rig.start(4, rig.platform.dram(), rig.gpu(0), true);
        assertThat(rig.time(1, rig.platform.dram(), rig.gpu(1))).containsExactly(JOB + 100);
        rig.start(4, rig.platform.cxl(), rig.gpu(0), true);
        assertThat(rig.time(1, rig.platform.cxl(), rig.gpu(1))).containsExactly(JOB + 250);
    }

    @Test
    void aStallHoldsOneTransfer() {
        rig.machine.inject(Fault.stall(Tier.NVME, Duration.ofMillis(50)));
        assertThat(rig.time(2, rig.drive, rig.platform.dram())).containsExactly(JOB + 1000, JOB + 51_000);
    }

    @Test
    void throttlingSlowsAPartForItsTime() {
        rig.machine.inject(Fault.throttle(Tier.NVME, 0.25, Duration.ofMillis(4)));
        assertThat(rig.time(2, rig.drive, rig.platform.dram())).containsExactly(JOB + 4000, JOB + 5000);
    }

    @Test
    void stoppingFaultsEndsStallsAndThrottling() {
        rig.machine.inject(Fault.stall(Tier.NVME, Duration.ofDays(1)));
        rig.machine.inject(Fault.throttle(Tier.NVME, 1e-9, Duration.ofDays(1)));
        List<Long> ends = rig.time(2, rig.drive, rig.platform.dram());
        assertThat(ends).isEmpty();
        rig.machine.stopFaults();
        rig.machine.advance(Duration.ofMillis(3));
        assertThat(ends).hasSize(2);
    }

    @Test
    void closingRunsTheActionsThatAreDue() {
        List<String> ran = new ArrayList<>();
        rig.platform.after(0, () -> ran.add("due"));
        rig.platform.after(0, () -> ran.add("called off")).run();
        rig.platform.after(5, () -> ran.add("called off later")).run();
        rig.platform.close();
        assertThat(ran).containsExactly("due");
        rig.machine.advance(Duration.ofSeconds(1));
        assertThat(ran).containsExactly("due");
    }

    @Test
    void inRealTimeATransferEndsByItselfAndNeverEarly() throws Exception {
        var paced = new Rig(round().nvme(taking(20_000)).realTime());
        var ended = new CompletableFuture<Long>();
        long start = System.nanoTime();
        paced.platform.submit(paced.drive, paced.platform.dram(), true, () -> ended.complete(System.nanoTime()));
        assertThat(ended.get(1, TimeUnit.MINUTES) - start).isGreaterThan(20_000_000);
    }
}
