package io.tiermem;

import static io.tiermem.AllocatorTest.replace;
import static io.tiermem.EmulatedMachineTest.KERNEL;
import static io.tiermem.EmulatedMachineTest.PAGE;
import static io.tiermem.LeaseTest.assertFails;
import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.api.Allocator;
import io.tiermem.api.Lease;
import io.tiermem.api.Region;
import io.tiermem.api.Side;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.TieredMemory;
import io.tiermem.api.spi.Drive;
import io.tiermem.api.spi.Machine;
import io.tiermem.sim.EmulatedMachine;
import io.tiermem.sim.Fault;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Buffers on pages that are lost, damaged or fail to move. */
class AllocatorFaultTest {
    private final EmulatedMachine machine = EmulatedMachineTest.hardware().build();
    private final TieredMemory memory = EmulatedMachineTest.start(machine);
    private final Allocator allocator = memory.allocator("buffers");

    @AfterEach
    void close() {
        memory.close();
    }

    private Side gpu(int number) {
        return memory.devices().get(number);
    }

    private Region writtenOnGpu0() {
        Region buffer = allocator.allocate(64);
        try (Lease lease = gpu(0).lease(buffer.forWrite())) {
            long address = lease.address();
            machine.run(0, KERNEL, gpu -> gpu.write(address, 64).fill((byte) 1));
        }
        return buffer;
    }

    private Region writtenOnHost() {
        Region buffer = allocator.allocate(64);
        replace(memory, buffer, 0, 1);
        return buffer;
    }

    private void evictFromHost() {
        try (Region other = memory.allocate(memory.stats().budget(Tier.DRAM))) {
            memory.lease(other).close();
        }
    }

    /** A size of 64 reuses a freed slot, and 128 takes one that was never used. */
    private void assertNewBuffersWork(Side side, int byteSize) {
        for (int i = 0; i < 3; i++) {
            try (Region buffer = allocator.allocate(byteSize)) {
                side.lease(buffer.forOverwrite()).close();
                replace(memory, buffer, 0, 2);
            }
        }
    }

    @ParameterizedTest
    @CsvSource({"false, 64", "false, 128", "true, 64", "true, 128"})
    void freedBuffersOnALostGpuHarmNothing(boolean onGpu, int byteSize) {
        writtenOnGpu0().close();
        machine.inject(Fault.lost(0));
        assertNewBuffersWork(onGpu ? gpu(1) : memory, byteSize);
    }

    @ParameterizedTest
    @CsvSource({"false, 64", "false, 128", "true, 64", "true, 128"})
    void aBufferOnALostGpuStaysLostWhileNewOnesUseItsPage(boolean onGpu, int byteSize) {
        Region lost = writtenOnGpu0();
        Region neverLeased = allocator.allocate(64);
        writtenOnGpu0().close();
        machine.inject(Fault.lost(0));
        assertNewBuffersWork(onGpu ? gpu(1) : memory, byteSize);
        replace(memory, neverLeased, 0, 3);
        assertFails(() -> memory.lease(lost), Reason.UNAVAILABLE, "GPU 0");
        assertFails(() -> gpu(1).lease(lost.slice(0, 1)), Reason.UNAVAILABLE, "allocate another");
        lost.close();
        assertNewBuffersWork(memory, 64);
        replace(memory, neverLeased, 3, 3);
    }

    @Test
    void aBufferThatAnotherGpuHasReadSurvives() {
        Region copied = writtenOnGpu0();
        gpu(1).lease(copied).close();
        machine.inject(Fault.lost(0));
        assertNewBuffersWork(memory, 128);
        replace(memory, copied, 1, 1);
    }

    @Test
    void aLeaseLeftOpenOnALostGpuIsNamed() {
        Region lost = writtenOnGpu0();
        Region next = allocator.allocate(64);
        try (Lease _ = gpu(0).lease(lost)) {
            machine.inject(Fault.lost(0));
            assertFails(() -> memory.lease(next), Reason.UNAVAILABLE, "close their leases");
        }
        replace(memory, next, 0, 2);
    }

    @ParameterizedTest
    @ValueSource(ints = {64, 128})
    void aDamagedPageLosesOnlyItsOwnBuffers(int byteSize) {
        Region lost = writtenOnHost();
        writtenOnHost().close();
        machine.inject(Fault.bitFlip());
        evictFromHost();
        Region elsewhere = allocator.allocate(PAGE);
        replace(memory, elsewhere, 0, 4);
        assertNewBuffersWork(memory, byteSize);
        Region later = writtenOnHost();
        evictFromHost();
        assertFails(() -> memory.lease(lost), Reason.DAMAGED, "checksum");
        replace(memory, elsewhere, 4, 4);
        replace(memory, later, 1, 1);
    }

    @Test
    void aReadThatFailsOnceLosesNothing() {
        Region neighbour = writtenOnHost();
        evictFromHost();
        Region next = allocator.allocate(64);
        machine.inject(Fault.error(Tier.NVME));
        assertFails(() -> memory.lease(next), Reason.IO, "injected");
        replace(memory, next, 0, 2);
        replace(memory, neighbour, 1, 1);
    }

    @Test
    void aPageWithoutBuffersIsNotReadBack() {
        writtenOnHost().close();
        evictFromHost();
        assertNewBuffersWork(memory, 64);
        assertThat(memory.stats().bytesRead(Tier.NVME)).isZero();
    }

    @Test
    void aSlotThatAFailedWriteMovedIsFreedOnce() {
        EmulatedMachine failing = EmulatedMachineTest.hardware().build();
        var faults = new Faults((Machine) failing);
        faults.wrapDevices();
        List<Object> reserved = new ArrayList<>();
        List<Object> released = new ArrayList<>();
        try (TieredMemory watched = TierMem.builder()
                        .backend(faults)
                        .hbm(4 * PAGE)
                        .dram(4 * PAGE)
                        .scratch(Path.of("other"))
                        .build();
                Region region = watched.allocate(16 * PAGE)) {
            faults.before("reserve", (target, run) -> note(reserved, target, run));
            failing.inject(Fault.error(Tier.NVME));
            for (Side side : List.of(watched, watched, watched.devices().getFirst())) {
                for (int page = 0; page < 16; page += 4) {
                    side.lease(region.slice(page * PAGE, 4 * PAGE).forWrite()).close();
                }
            }
            faults.before("release", (target, run) -> note(released, target, run));
        }
        assertThat(reserved).as("the slot that the page moved to").hasSize(1);
        assertThat(released).containsOnlyOnce(reserved.getFirst());
    }

    /** Notes a drive's run of slots, and lets the call go on. */
    private static Object note(List<Object> runs, Object target, Object[] run) {
        if (target instanceof Drive) {
            runs.add(List.of(run));
        }
        return null;
    }
}
