package io.tiermem;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.tiermem.api.Allocator;
import io.tiermem.api.Lease;
import io.tiermem.api.Plan;
import io.tiermem.api.Region;
import io.tiermem.api.Tier;
import io.tiermem.api.TieredMemory;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** Leases that are confined to a thread, and those that are not. */
@ParameterizedClass
@EnumSource(Machines.class)
class ConfinedLeaseTest {
    @Parameter
    Machines machine;

    TieredMemory memory;
    Region region;

    @BeforeEach
    void open() {
        memory = TierMem.builder()
                .backend(new Faults(machine.create()))
                .dram("8MiB")
                .build();
        region = memory.allocate(64);
    }

    @AfterEach
    void close() {
        if (memory != null) {
            assertThat(memory.stats().pinned(Tier.DRAM)).isZero();
            memory.close();
        }
    }

    /** Runs an action on a thread that has ended by the time that this returns, and returns what it threw. */
    private static Throwable elsewhere(Runnable action) throws Exception {
        var task = new FutureTask<>(() -> catchThrowable(action::run));
        Thread.ofPlatform().start(task).join();
        return task.get();
    }

    @Test
    void itsSegmentsDieWithIt() {
        Lease lease = memory.lease(region.forWrite()).confine().confine();
        MemorySegment segment = lease.segment();
        ByteBuffer buffer = lease.buffer().putLong(0, 7);
        lease.close();
        lease.close();

        assertThatThrownBy(() -> segment.set(JAVA_LONG, 0, 8)).isInstanceOf(IllegalStateException.class);
        assertThatThrownBy(() -> buffer.putLong(0, 8)).isInstanceOf(IllegalStateException.class);
        assertThatThrownBy(lease::segment).hasMessage("The lease is closed");
        assertThatThrownBy(lease::confine).hasMessage("The lease is closed");
        try (Lease again = memory.lease(region).confine()) {
            assertThat(again.segment().get(JAVA_LONG, 0)).isEqualTo(7);
            assertThat(again.segment().isReadOnly()).isTrue();
        }
    }

    @Test
    void anotherThreadIsRefusedAndNothingIsLost() throws Exception {
        Lease lease = memory.lease(region.forWrite()).confine();
        for (Runnable misuse : List.<Runnable>of(lease::close, lease::segment, lease::confine)) {
            assertThat(elsewhere(misuse))
                    .isInstanceOf(WrongThreadException.class)
                    .hasMessageContainingAll("region 1", Thread.currentThread().getName(), "leave out confine()");
        }
        MemorySegment segment = lease.segment();
        segment.set(JAVA_LONG, 0, 7);
        assertThat(elsewhere(() -> segment.set(JAVA_LONG, 0, 8))).isInstanceOf(WrongThreadException.class);
        assertThat(elsewhere(lease::close)).isInstanceOf(WrongThreadException.class);
        assertThat(elsewhere(() -> assertThat(lease.address()).isEqualTo(segment.address())))
                .isNull();

        assertThat(memory.stats().pinned(Tier.DRAM)).isEqualTo(PAGE_SIZE);
        assertThat(segment.get(JAVA_LONG, 0)).isEqualTo(7);
        lease.close();
        assertThat(elsewhere(lease::close)).as("closing twice").isNull();
    }

    @Test
    void anyThreadClosesItOnceItsOwnHasEnded() throws Exception {
        Lease lease = memory.lease(region.forWrite());
        var segment = new AtomicReference<MemorySegment>();
        assertThat(elsewhere(() -> segment.set(lease.confine().segment()))).isNull();
        lease.close();

        assertThatThrownBy(() -> segment.get().get(JAVA_LONG, 0)).isInstanceOf(WrongThreadException.class);
    }

    @Test
    void aLeaseThatIsNotConfinedPassesBetweenThreads() throws Exception {
        Lease lease = memory.lease(region.forWrite());
        MemorySegment segment = lease.segment();
        assertThatThrownBy(lease::confine).hasMessageContaining("call confine() before");
        assertThat(elsewhere(() -> segment.set(JAVA_LONG, 0, 7))).isNull();
        assertThat(segment.get(JAVA_LONG, 0)).isEqualTo(7);
        assertThat(elsewhere(lease::close)).isNull();

        assertThatThrownBy(() -> segment.get(JAVA_LONG, 0)).isInstanceOf(IllegalStateException.class);
    }

    @Test
    void everyWayOfLeasingCanBeConfined() {
        try (Allocator allocator = memory.allocator("buffers");
                Region buffer = allocator.allocate(64);
                Plan plan = memory.plan(List.of(List.of(region.forWrite())))) {
            for (Lease lease : List.of(
                    memory.lease(buffer.forWrite()),
                    memory.lease(List.of(buffer, region)),
                    memory.leaseAsync(List.of(region)).join(),
                    plan.acquire(0))) {
                MemorySegment segment = lease.confine().segment();
                assertThat(segment.isAccessibleBy(Thread.ofPlatform().unstarted(() -> {})))
                        .isFalse();
                lease.close();
                assertThat(segment.scope().isAlive()).isFalse();
            }
        }
    }
}
