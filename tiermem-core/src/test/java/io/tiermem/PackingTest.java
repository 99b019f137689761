package io.tiermem;

import static io.tiermem.AllocatorTest.assertFilled;
import static io.tiermem.AllocatorTest.replace;
import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.api.Allocator;
import io.tiermem.api.Lease;
import io.tiermem.api.Region;
import io.tiermem.api.Tier;
import io.tiermem.api.TieredMemory;
import io.tiermem.sim.internal.Emulator;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Small buffers that outlive their neighbours, on more pages than memory has. */
class PackingTest {
    private static final int PAGE = 64 << 10;
    private static final int FRAMES = 32;

    @TempDir
    Path folder;

    /** A buffer, with the address that it must keep and the byte that fills it. */
    private static final class Survivor {
        final Region buffer;
        final long address;
        int value;

        Survivor(TieredMemory memory, Region buffer, int value) {
            this.buffer = buffer;
            this.value = value;
            address = replace(memory, buffer, 0, value);
        }

        void check(TieredMemory memory, boolean write) {
            try (Lease lease = memory.lease(write ? buffer.forWrite() : buffer).confine()) {
                assertThat(lease.address()).isEqualTo(address);
                assertFilled(lease.segment(), value);
                if (write) {
                    lease.segment().fill((byte) ++value);
                }
            }
        }
    }

    private TierMem emulated() {
        return TierMem.builder()
                .backend(new Emulator(PAGE))
                .dram(FRAMES * PAGE)
                .scratch(folder)
                .checkedLeases(false);
    }

    /** Fills some pages with buffers of up to a hundredth of a page, and frees all but one in twenty. */
    private static List<Survivor> survivors(TieredMemory memory, Allocator allocator, int pages, int pageSize) {
        var random = new Random(1);
        List<Survivor> all = new ArrayList<>();
        for (int i = 0; i < 190 * pages; i++) {
            all.add(new Survivor(memory, allocator.allocate(random.nextInt(1, pageSize / 100)), 1 + i % 99));
        }
        return thinned(all, 20);
    }

    private static List<Survivor> thinned(List<Survivor> all, int oneIn) {
        List<Survivor> kept = new ArrayList<>();
        for (int i = 0; i < all.size(); i++) {
            if (i % oneIn == 0) {
                kept.add(all.get(i));
            } else {
                all.get(i).buffer.close();
            }
        }
        return kept;
    }

    private static long pagesReadInAPass(TieredMemory memory, List<Survivor> survivors, boolean write) {
        long before = memory.stats().bytesRead(Tier.NVME);
        survivors.forEach(survivor -> survivor.check(memory, write));
        return (memory.stats().bytesRead(Tier.NVME) - before) / PAGE;
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void survivorsThatFitInMemoryAreReadOnceAndKeepTheirAddresses(boolean write) {
        try (TieredMemory memory = emulated().build();
                Allocator allocator = memory.allocator("test")) {
            List<Survivor> survivors = survivors(memory, allocator, 5 * FRAMES, PAGE);
            assertThat(pagesReadInAPass(memory, survivors, write)).isGreaterThan(3 * FRAMES);
            long written = memory.stats().bytesWritten(Tier.NVME);
            for (int pass = 0; pass < 3; pass++) {
                assertThat(pagesReadInAPass(memory, survivors, write)).isZero();
            }
            assertThat(memory.stats().bytesWritten(Tier.NVME) - written).isLessThan(FRAMES * PAGE);
            survivors.forEach(survivor -> survivor.buffer.close());
            allocator.trim();
            assertThat(memory.stats().used(Tier.NVME)).isZero();
        }
    }

    @Test
    void copiesThatHaveThinnedOutArePackedAgain() {
        try (TieredMemory memory = emulated().dram(8 * PAGE).build();
                Allocator allocator = memory.allocator("test")) {
            List<Survivor> survivors = survivors(memory, allocator, 400, PAGE);
            assertThat(pagesReadInAPass(memory, survivors, false)).isPositive();
            survivors = thinned(survivors, 7);
            assertThat(pagesReadInAPass(memory, survivors, false)).isPositive();
            var _ = pagesReadInAPass(memory, survivors, false);
            assertThat(pagesReadInAPass(memory, survivors, false)).isZero();
            survivors.forEach(survivor -> survivor.buffer.close());
        }
    }

    @Test
    void withoutRoomForCopiesBuffersStayWhereTheyAre() {
        try (TieredMemory memory = emulated().build();
                Allocator allocator = memory.allocator("test")) {
            List<Survivor> survivors = survivors(memory, allocator, 2 * FRAMES, PAGE);
            allocator.trim();
            memory.resize(Tier.NVME, memory.stats().used(Tier.NVME));
            for (int pass = 0; pass < 2; pass++) {
                assertThat(pagesReadInAPass(memory, survivors, true)).isPositive();
            }
            survivors.forEach(survivor -> survivor.buffer.close());
        }
    }

    @Test
    void withoutScratchCopiesTakeNoneOfTheBudget() {
        try (TieredMemory memory = TierMem.builder()
                        .backend(new Emulator(PAGE))
                        .dram(FRAMES * PAGE)
                        .build();
                Allocator allocator = memory.allocator("test")) {
            List<Survivor> survivors = survivors(memory, allocator, 4, PAGE);
            List<Region> fresh = new ArrayList<>();
            for (int i = 0; i < 32; i++) {
                fresh.add(allocator.allocate(PAGE / 4));
            }
            allocator.trim();
            fresh.forEach(memory::prefetch); // Their pages are now on their way, which looks like a miss.
            long used = memory.stats().used(Tier.DRAM);
            fresh.forEach(buffer -> memory.lease(buffer).close());
            assertThat(memory.stats().used(Tier.DRAM)).isEqualTo(used);
            survivors.forEach(survivor -> survivor.buffer.close());
            fresh.forEach(Region::close);
        }
    }

    @Test
    void threadsWriteAndReplaceBuffersWhileOthersPackThem() throws Exception {
        try (TieredMemory memory = AllocatorTest.small(Machines.REAL)
                        .scratch(folder)
                        .checkedLeases(false)
                        .build();
                Allocator allocator = memory.allocator("test");
                var threads = Executors.newCachedThreadPool()) {
            List<Survivor> survivors = survivors(memory, allocator, 20, (int) TieredMemory.PAGE_SIZE);
            List<Future<?>> users = new ArrayList<>();
            for (int thread = 0; thread < 4; thread++) {
                int first = thread;
                var random = new Random(thread);
                users.add(threads.submit(() -> {
                    for (int step = 0; step < 600; step++) {
                        int index = first + 4 * random.nextInt(survivors.size() / 4);
                        survivors.get(index).check(memory, random.nextBoolean());
                        if (step % 8 == 0) {
                            survivors.get(index).buffer.close();
                            survivors.set(
                                    index, new Survivor(memory, allocator.allocate(random.nextInt(1, 20_000)), 1));
                        }
                    }
                }));
            }
            for (Future<?> user : users) {
                user.get();
            }
            for (Survivor survivor : survivors) {
                survivor.check(memory, false);
                survivor.buffer.close();
            }
        }
    }
}
