package io.tiermem.jmh;

import io.tiermem.api.Sizes;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Remedies;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.SplittableRandom;
import java.util.stream.Stream;

/** The files of one trial. JMH skips the teardown of a benchmark that throws, so the JVM's exit deletes them too. */
final class TrialFolder implements AutoCloseable {
    private final Path path;
    private final Thread onExit = new Thread(this::delete);

    private TrialFolder(Path path) {
        this.path = path;
    }

    static TrialFolder in(Path parent) {
        try {
            var folder = new TrialFolder(Files.createTempDirectory(parent, "tiermem-jmh-"));
            Runtime.getRuntime().addShutdownHook(folder.onExit);
            return folder;
        } catch (IOException e) {
            throw new TierMemException(
                    Reason.IO,
                    "Cannot write in " + parent + " (" + e + "); " + Remedies.of(e, "give a writable -p folder=DIR"),
                    e);
        }
    }

    Path path() {
        return path;
    }

    /** A drive may skip holes and compress zeros, and a write that is still pending would disturb the trial. */
    Path randomFile(long byteSize) {
        try {
            long free = Files.getFileStore(path).getUsableSpace();
            if (byteSize > free) {
                throw new TierMemException(
                        Reason.NO_CAPACITY,
                        "Weights of " + Sizes.format(byteSize) + " do not fit in the " + Sizes.format(free)
                                + " free in " + path.getParent() + "; give another folder, or -p backend=emulated");
            }
            Path file = Files.createTempFile(path, "weights-", ".bin");
            var random = new SplittableRandom(0);
            byte[] chunk = new byte[1 << 20];
            try (var out = new FileOutputStream(file.toFile())) {
                for (long left = byteSize; left > 0; left -= chunk.length) {
                    random.nextBytes(chunk);
                    out.write(chunk, 0, (int) Math.min(left, chunk.length));
                }
                out.getFD().sync();
            }
            return file;
        } catch (IOException e) {
            throw new TierMemException(
                    Reason.IO,
                    "Cannot write weights in " + path + " (" + e + "); " + Remedies.of(e, "give another -p folder=DIR"),
                    e);
        }
    }

    @Override
    public void close() {
        delete();
        Runtime.getRuntime().removeShutdownHook(onExit);
    }

    private void delete() {
        try (Stream<Path> files = Files.walk(path)) {
            for (Path file : files.sorted(Comparator.reverseOrder()).toList()) {
                Files.delete(file);
            }
        } catch (IOException e) {
            throw new TierMemException(
                    Reason.IO, "Cannot delete " + path + " (" + e + "); " + Remedies.of(e, "delete it by hand"), e);
        }
    }
}
