package io.tiermem.cli.selftest;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;

/**
 * A temporary file that holds the probe's pattern, as the weights of a model.
 *
 * @param writeSpeed the bytes that were written and synced in a second
 */
record WeightsFile(Path path, long layerBytes, double writeSpeed) implements AutoCloseable {
    /** The file grows by a page for each layer at a time. */
    private static final long STRIDE = Schedule.LAYERS * PAGE_SIZE;

    private static final Duration MOST_TIME = Duration.ofSeconds(10);

    /** Writes a model whose layers are as large as wanted, or as half of the free space and the drive's speed allow. */
    static WeightsFile write(Path folder, long wantedLayerBytes) throws IOException {
        long strides = Math.min(
                wantedLayerBytes / PAGE_SIZE, Files.getFileStore(folder).getUsableSpace() / 2 / STRIDE);
        if (strides == 0) {
            throw new IOException("less than " + ((2 * STRIDE) >> 20) + " MiB is free");
        }
        Path path = Files.createTempFile(folder, ".tiermem-self-test", null);
        path.toFile().deleteOnExit();
        try (FileChannel out = FileChannel.open(path, StandardOpenOption.WRITE);
                Arena arena = Arena.ofConfined()) {
            MemorySegment bytes = arena.allocate(STRIDE);
            long written = 0;
            long nanos = 0;
            while (written < strides * STRIDE && nanos < MOST_TIME.toNanos()) {
                User.fill(bytes, written / Long.BYTES);
                long start = System.nanoTime();
                for (ByteBuffer rest = bytes.asByteBuffer(); rest.hasRemaining(); ) {
                    written += out.write(rest);
                }
                out.force(false);
                nanos += System.nanoTime() - start;
            }
            return new WeightsFile(path, written / Schedule.LAYERS, 1e9 * written / nanos);
        } catch (IOException e) {
            Files.delete(path);
            throw e;
        }
    }

    @Override
    public void close() {
        var _ = path.toFile().delete();
    }
}
