package io.tiermem;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;
import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.api.Range;
import io.tiermem.api.Region;
import io.tiermem.api.SliceCache;
import io.tiermem.api.SliceLease;
import io.tiermem.api.Tier;
import io.tiermem.api.TieredMemory;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;

/** Slices of a file of 64 MiB and a bit, in a budget of 16 MiB. */
abstract class SliceRig {
    static final long BUDGET = 8 * PAGE_SIZE;
    static final int EXPERT = 700_001;

    Faults faults;
    TestFiles file;
    TieredMemory memory;
    Region region;
    SliceCache cache;

    @BeforeEach
    void open(@TempDir Path folder) {
        faults = new Faults(machine().create());
        file = new TestFiles(folder, 32 * PAGE_SIZE + 333);
        memory = TierMem.builder().backend(faults).dram(BUDGET).build();
        region = memory.map(file.path);
        cache = memory.sliceCache();
    }

    @AfterEach
    void close() {
        assertThat(memory.stats().peak(Tier.DRAM)).isLessThanOrEqualTo(BUDGET);
        memory.close();
    }

    void check(long offset, long size) {
        try (SliceLease lease = cache.lease(List.of(region.slice(offset, size)))) {
            assertThat(lease.segment().byteSize()).isEqualTo(size);
            assertThat(lease.segment().isReadOnly()).isTrue();
            file.assertHolds(lease.segment(), offset);
        }
    }

    List<Range> experts(int from, int to) {
        return IntStream.range(from, to)
                .mapToObj(i -> region.slice((long) i * EXPERT, EXPERT))
                .toList();
    }

    abstract Machines machine();
}
