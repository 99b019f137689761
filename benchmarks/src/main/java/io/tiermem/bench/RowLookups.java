package io.tiermem.bench;

import io.tiermem.TierMem;
import io.tiermem.api.Range;
import io.tiermem.api.Region;
import io.tiermem.api.SliceCache;
import io.tiermem.api.SliceLease;
import io.tiermem.api.TieredMemory;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.SequencedSet;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/** Zipf lookups of small rows in a file: through a slice cache, and through an LRU cache over direct reads. */
final class RowLookups {
    private static final int ROW = 512;
    private static final int ROWS = 1 << 20;
    private static final int LOOKUPS = 200_000;
    private static final int LOOKUPS_PER_LEASE = 32;
    private static final long BUDGET = 8 << 20;

    /** A GGUF tensor is aligned to no more than this, so a row lies across two sectors. */
    private static final int TABLE_OFFSET = 32;

    private final Path file;
    private final long[] offsets = new long[LOOKUPS];

    RowLookups(Path file) throws IOException {
        this.file = file;
        var random = new SplittableRandom(1);
        var zipf = new Zipf(ROWS, 1);
        long spacing = Math.max(1, (Files.size(file) / ROW - 1) / ROWS);
        Arrays.setAll(
                offsets,
                _ -> TABLE_OFFSET
                        + zipf.next(random) * spacing * ROW % (file.toFile().length() - 2 * ROW));
    }

    void measure(Report report) throws IOException {
        Kernel.uncache(file);
        long before = Kernel.bytesRead();
        throughSlices();
        long ours = Kernel.bytesRead() - before;
        throughPread();
        long peer = Kernel.bytesRead() - before - ours;
        report.atMost("row_read_over_pread", (double) ours / peer, 1.1);
        report.put("row_bytes_read_per_lookup", (double) ours / LOOKUPS);
    }

    private void throughSlices() {
        try (TieredMemory memory = TierMem.builder().dram(BUDGET).build();
                SliceCache cache = memory.sliceCache()) {
            Region table = memory.map(file);
            for (int first = 0; first < LOOKUPS; first += LOOKUPS_PER_LEASE) {
                List<Range> rows = Arrays.stream(offsets, first, first + LOOKUPS_PER_LEASE)
                        .mapToObj(offset -> table.slice(offset, ROW))
                        .toList();
                try (SliceLease lease = cache.lease(rows)) {
                    IntStream.range(0, rows.size()).forEach(lease::segment);
                }
            }
        }
    }

    /** It reads in the smallest sectors that the drive accepts. */
    private void throughPread() throws IOException {
        int direct = System.getProperty("os.arch").equals("aarch64") ? 0x10000 : 0x4000;
        SequencedSet<Long> cached = new LinkedHashSet<>();
        try (Arena arena = Arena.ofConfined()) {
            int fd = Kernel.call("open", arena.allocateFrom(file.toString()).address(), direct);
            long buffer = arena.allocate(8192, 4096).address();
            int sector = Kernel.call("pread", fd, buffer, 512, 512) == 512 ? 512 : 4096;
            for (long offset : offsets) {
                long size = Math.ceilDiv(offset % sector + ROW, sector) * sector;
                if (!cached.contains(offset) && Kernel.call("pread", fd, buffer, size, offset - offset % sector) < 0) {
                    throw new IOException("cannot read " + file + " with direct I/O; name another --dir");
                }
                cached.addLast(offset);
                if (cached.size() > BUDGET / ROW) {
                    cached.removeFirst();
                }
            }
            Kernel.call("close", fd);
        }
    }
}
