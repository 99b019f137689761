package io.tiermem.core.page;

import io.tiermem.core.page.Content.Slot;
import java.util.Arrays;
import java.util.stream.IntStream;

/**
 * The scratch slots of a region: one run on each drive, taken in turn. It takes the same memory for any size of region.
 * Drives with shorter runs drop out of the turn as they fill.
 */
public final class Stripes {
    /** By drive. */
    final long[] starts;

    final long[] counts;

    Stripes(long[] starts, long[] counts) {
        this.starts = starts;
        this.counts = counts;
    }

    Slot slot(long page) {
        long rest = page;
        for (long row = 0; ; ) {
            int[] drives = drivesPast(row);
            long end = Arrays.stream(drives)
                    .mapToLong(drive -> counts[drive])
                    .min()
                    .orElseThrow();
            if (rest < (end - row) * drives.length) {
                int drive = drives[(int) (rest % drives.length)];
                return new Slot(drive, starts[drive] + row + rest / drives.length);
            }
            rest -= (end - row) * drives.length;
            row = end;
        }
    }

    private int[] drivesPast(long row) {
        return IntStream.range(0, counts.length)
                .filter(drive -> counts[drive] > row)
                .toArray();
    }
}
