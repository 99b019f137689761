package io.tiermem;

import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.api.Device;
import io.tiermem.api.Lease;
import io.tiermem.api.Region;
import io.tiermem.api.TieredMemory;
import io.tiermem.sim.EmulatedMachine;
import io.tiermem.sim.Fault;
import io.tiermem.sim.Profile;
import io.tiermem.sim.internal.Emulator;
import java.lang.foreign.ValueLayout;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** A GPU is lost while others have, or are fetching, copies of a page. */
class LostGpuTest {
    static final long PAGE = 4096;

    final EmulatedMachine machine = Emulator.builder(PAGE)
            .gpus(4, Profile.H100_HBM)
            .peerLink(Profile.NVLINK_4)
            .build();
    final TieredMemory memory =
            TierMem.builder().backend(machine).hbm(2 * PAGE).dram(16 * PAGE).build();
    final Region counter = memory.allocate(PAGE);

    @AfterEach
    void close() {
        memory.close();
    }

    Device gpu(int ordinal) {
        return memory.devices().get(ordinal);
    }

    @Test
    void losingOneThatOnlyReadLosesNothingAfterTheWriterHasEvictedThePage() {
        EmulatedMachineTest.increment(machine, gpu(0), counter);
        gpu(1).lease(counter).close();
        gpu(0).lease(memory.allocate(2 * PAGE)).close();
        machine.inject(Fault.lost(1));
        try (Lease lease = memory.lease(counter)) {
            assertThat(lease.segment().get(ValueLayout.JAVA_LONG, 0)).isEqualTo(1);
        }
    }

    @Test
    void twoThatCopyFromALostOneAtOnceBothTurnToAnotherCopy() {
        EmulatedMachineTest.increment(machine, gpu(0), counter);
        memory.lease(counter).close();
        machine.inject(Fault.lost(0));
        var first = gpu(1).leaseAsync(List.of(counter));
        var second = gpu(2).leaseAsync(List.of(counter));
        try (Lease _ = first.join();
                Lease lease = second.join()) {
            machine.run(
                    2,
                    Duration.ZERO,
                    device -> assertThat(
                                    device.read(lease.address(), Long.BYTES).get(ValueLayout.JAVA_LONG, 0))
                            .isEqualTo(1));
        }
    }
}
