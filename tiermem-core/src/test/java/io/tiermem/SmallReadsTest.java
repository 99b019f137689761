package io.tiermem;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.api.Range;
import io.tiermem.api.Region;
import io.tiermem.api.SliceLease;
import io.tiermem.api.Tier;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Queue;
import java.util.SplittableRandom;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The small slices of one lease are read in batches. */
class SmallReadsTest extends SliceRig {
    @Override
    Machines machine() {
        return Machines.REAL;
    }

    List<Range> rows(Region of, int count) {
        return LongStream.range(0, count)
                .mapToObj(row -> of.slice(row * 100_000, 600))
                .toList();
    }

    @Test
    void eachSliceOfABatchGetsItsOwnBytes() {
        var random = new SplittableRandom(1);
        for (int round = 0; round < 20; round++) {
            long[] sizes = LongStream.generate(() -> 1 + random.nextLong(1L << random.nextInt(18)))
                    .limit(70)
                    .toArray();
            long[] offsets = LongStream.of(sizes)
                    .map(size -> region.byteSize() - size)
                    .map(last -> random.nextInt(10) == 0 ? last : random.nextLong(last))
                    .toArray();
            try (SliceLease lease = cache.lease(IntStream.range(0, sizes.length)
                    .mapToObj(i -> region.slice(offsets[i], sizes[i]))
                    .toList())) {
                IntStream.range(0, sizes.length).forEach(i -> file.assertHolds(lease.segment(i), offsets[i]));
            }
        }
        assertThat(memory.stats().bytesRead(Tier.NVME)).isEqualTo(cache.stats().bytesRead());
    }

    @Test
    void aBatchIsAsLargeAsTheFileAllows() {
        Queue<Integer> batches = new ConcurrentLinkedQueue<>();
        faults.before("readsAtOnce", _ -> 16);
        faults.before("readAll", arguments -> {
            batches.add(((long[]) arguments[0]).length);
            return null;
        });
        try (SliceLease lease = cache.lease(rows(region, 40))) {
            IntStream.range(0, 40).forEach(row -> file.assertHolds(lease.segment(row), row * 100_000L));
        }
        assertThat(batches).containsExactlyInAnyOrder(16, 16, 8);
    }

    @Test
    void aBatchKeepsToOneFile(@TempDir Path folder) throws IOException {
        Region zeros = memory.map(Files.write(folder.resolve("zeros"), new byte[8192]));
        try (SliceLease lease =
                cache.lease(List.of(region.slice(0, 600), zeros.slice(0, 600), region.slice(700, 600)))) {
            file.assertHolds(lease.segment(0), 0);
            assertThat(lease.segment(1).asByteBuffer()).isEqualTo(ByteBuffer.allocate(600));
            file.assertHolds(lease.segment(2), 700);
        }
    }

    @Test
    void aBatchNoticesThatItsFileHasChanged() throws IOException {
        try (var channel = FileChannel.open(file.path, StandardOpenOption.WRITE)) {
            channel.truncate(region.byteSize() - 1);
        }
        assertThatThrownBy(() -> {
                    try (SliceLease lease = cache.lease(rows(region, 8))) {
                        lease.segment(0);
                    }
                })
                .hasMessageContaining("changed while it was mapped");
    }
}
