package io.tiermem.examples;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import io.tiermem.TierMem;
import io.tiermem.api.Lease;
import io.tiermem.api.Plan;
import io.tiermem.api.Range;
import io.tiermem.api.Region;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;

/** Computes C = A × B, where A and C take 256 MiB and DRAM is 32 MiB. Argument: a scratch folder. */
public final class MatrixProduct {
    private static final int WIDTH = 32;
    private static final int PANELS = 32;
    private static final int PANEL_ROWS = 32_768;
    private static final long PANEL_BYTES = (long) PANEL_ROWS * WIDTH * Float.BYTES;

    private MatrixProduct() {}

    public static void main(String[] args) {
        try (var memory = TierMem.builder()
                        .dram("32MiB")
                        .scratch(Path.of(args[0]))
                        .build();
                var allocator = memory.allocator("matrices");
                var arena = allocator.arena();
                Region a = allocator.allocate(PANELS * PANEL_BYTES);
                Region c = allocator.allocate(PANELS * PANEL_BYTES)) {
            MemorySegment b = arena.allocate(JAVA_FLOAT, WIDTH * WIDTH); // Small and always needed, so pinned.
            fill(b, 2);
            for (int i = 0; i < PANELS; i++) {
                // A lease that is confined to this thread is cheap to close.
                try (Lease lease = memory.lease(panel(a, i).forOverwrite()).confine()) {
                    fill(lease.segment(), i);
                }
            }

            // The plan fetches the next panels of A and writes out the last ones of C while this one is computed.
            try (Plan plan = memory.plan(IntStream.range(0, PANELS)
                    .mapToObj(i -> List.of(panel(a, i), panel(c, i).forOverwrite()))
                    .toList())) {
                for (int i = 0; i < PANELS; i++) {
                    try (Lease lease = plan.acquire(i).confine()) {
                        multiply(lease.segment(0), b, lease.segment(1));
                    }
                }
            }

            double sum = 0;
            memory.prefetch(c);
            for (int i = 0; i < PANELS; i++) {
                try (Lease lease = memory.lease(panel(c, i)).confine()) {
                    MemorySegment values = lease.segment();
                    for (long at = 0; at < PANEL_BYTES / Float.BYTES; at++) {
                        sum += values.getAtIndex(JAVA_FLOAT, at);
                    }
                }
            }
            System.out.printf("sum of C %.0f; %s%n", sum, memory.stats());
        }
    }

    private static Range panel(Region matrix, int index) {
        return matrix.slice(index * PANEL_BYTES, PANEL_BYTES);
    }

    private static void fill(MemorySegment matrix, float value) {
        for (long i = 0; i < matrix.byteSize() / Float.BYTES; i++) {
            matrix.setAtIndex(JAVA_FLOAT, i, value);
        }
    }

    private static void multiply(MemorySegment a, MemorySegment b, MemorySegment c) {
        for (long row = 0; row < PANEL_ROWS; row++) {
            for (int column = 0; column < WIDTH; column++) {
                float dot = 0;
                for (long k = 0; k < WIDTH; k++) {
                    dot += a.getAtIndex(JAVA_FLOAT, row * WIDTH + k) * b.getAtIndex(JAVA_FLOAT, k * WIDTH + column);
                }
                c.setAtIndex(JAVA_FLOAT, row * WIDTH + column, dot);
            }
        }
    }
}
