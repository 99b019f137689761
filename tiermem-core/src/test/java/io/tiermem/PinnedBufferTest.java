package io.tiermem;

import static io.tiermem.AllocatorTest.assertFilled;
import static io.tiermem.AllocatorTest.small;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.api.Allocator;
import io.tiermem.api.Lease;
import io.tiermem.api.PinnedBuffer;
import io.tiermem.api.Region;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TieredMemory;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Pinned memory that is reused: buffers that are reached by their address, and the chunks of large arenas. */
class PinnedBufferTest {
    private static final long MIB = 1 << 20;

    @SuppressWarnings("restricted")
    private static MemorySegment bytes(PinnedBuffer buffer) {
        return MemorySegment.ofAddress(buffer.address()).reinterpret(buffer.byteSize());
    }

    /** Returns an allocator as it was written before there were pinned buffers. */
    private static Allocator withDefaults(Allocator allocator) {
        return new Allocator() {
            @Override
            public Region allocate(long byteSize, Tier preferred) {
                return allocator.allocate(byteSize, preferred);
            }

            @Override
            public Arena arena(Tier preferred) {
                return allocator.arena(preferred);
            }

            @Override
            public long allocatedBytes() {
                return allocator.allocatedBytes();
            }

            @Override
            public void close() {
                allocator.close();
            }
        };
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aReusedBufferIsZeroedAndItsOldHandleIsDead(boolean byDefaultMethod) {
        try (TieredMemory memory = small(Machines.REAL).build();
                Allocator allocator =
                        byDefaultMethod ? withDefaults(memory.allocator("test")) : memory.allocator("test")) {
            for (long size : new long[] {0, 1, 1000, 1024, 300_000, 3 * MIB}) {
                PinnedBuffer first = allocator.allocatePinned(size, Tier.DRAM);
                bytes(first).fill((byte) 1);
                first.close();
                try (PinnedBuffer second = allocator.allocatePinned(size, Tier.DRAM)) {
                    first.close();
                    assertThatThrownBy(first::address).isInstanceOf(IllegalStateException.class);
                    assertThat(second.address() % 64).isZero();
                    assertThat(allocator.allocatedBytes()).isEqualTo(size);
                    assertFilled(bytes(second), 0);
                    bytes(second).fill((byte) 2);
                }
            }
            memory.allocate(16 * MIB).close();
        }
    }

    @ParameterizedTest
    @EnumSource
    void pagesThatOnlyClosedBuffersPinnedGoToALeaseThatWaits(Machines machine, @TempDir Path scratch) {
        try (TieredMemory memory = small(machine).scratch(scratch).build();
                Allocator allocator = memory.allocator("test");
                Region wholeBudget = memory.allocate(16 * MIB)) {
            allocator.allocatePinned(64, Tier.DRAM).close();
            memory.lease(wholeBudget).close();

            PinnedBuffer open = allocator.allocatePinned(64, Tier.DRAM);
            CompletableFuture<Lease> waiting = memory.leaseAsync(List.of(wholeBudget));
            assertThatThrownBy(() -> memory.lease(List.of(wholeBudget), Duration.ofMillis(50)))
                    .isInstanceOf(TierMemException.class);
            assertThat(waiting).isNotDone();
            open.close();
            waiting.join().close();
        }
    }

    @Test
    void closingTheAllocatorFreesAndReportsThem() {
        try (TieredMemory memory = small(Machines.REAL).build()) {
            Allocator allocator = memory.allocator("test");
            allocator.allocatePinned(64, Tier.DRAM).close();
            PinnedBuffer leaked = allocator.allocatePinned(4096, Tier.DRAM);
            assertThatThrownBy(allocator::close).hasMessageContaining("a buffer of 4 KiB");
            assertThat(memory.stats().used(Tier.DRAM)).isZero();
            assertThatThrownBy(leaked::address).isInstanceOf(IllegalStateException.class);
            assertThatThrownBy(() -> allocator.allocatePinned(64, Tier.DRAM)).isInstanceOf(IllegalStateException.class);
            leaked.close();
        }
    }

    @Test
    void zeroingALargeArenaReachesAllOfItAndNoFrameBetween() {
        try (TieredMemory memory = small(Machines.REAL).dram(112 * MIB).build();
                Allocator allocator = memory.allocator("test");
                Allocator other = memory.allocator("other");
                Arena lasting = other.arena()) {
            MemorySegment between = MemorySegment.NULL;
            for (int round = 0; round < 2; round++) {
                try (Arena arena = allocator.arena()) {
                    for (int i = 0; i < 130; i++) {
                        MemorySegment segment = arena.allocate(600_000);
                        assertFilled(segment, 0);
                        segment.fill((byte) 1);
                        if (round == 0 && i == 110) {
                            between = lasting.allocate(2 * MIB).fill((byte) 2);
                        }
                    }
                }
                assertFilled(between, 2);
            }
        }
    }
}
