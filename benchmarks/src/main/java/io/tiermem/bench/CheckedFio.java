package io.tiermem.bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/**
 * The bytes per second of fio when it does the work that tiermem does: it produces every byte that it writes and takes
 * their CRC32C, and checks that of every block that it reads. Each is the best of several tunings, on one thread or more.
 */
record CheckedFio(double writeSpeed, double readSpeed) {
    private static final String CHECKED =
            " --ioengine=libaio --verify=crc32c --verify_state_save=0 --runtime=0 --group_reporting";

    /** The pattern is the block's offset, so fio cannot keep a buffer that it has filled before. */
    private static final String PRODUCED = " --fallocate=native --do_verify=0 --verify_pattern=%o";

    private record Tuning(int jobs, int depth, String block) {}

    private static final List<Tuning> TUNINGS =
            List.of(new Tuning(1, 16, "2m"), new Tuning(2, 8, "2m"), new Tuning(2, 16, "512k"), new Tuning(8, 1, "2m"));

    /** Fills a new file and reads it back, for each tuning. The size must be a multiple of 16 MiB. */
    static CheckedFio measure(Path file, long bytes) throws IOException, InterruptedException {
        double write = 0;
        double read = 0;
        for (Tuning tuning : TUNINGS) {
            long part = bytes / tuning.jobs;
            String options = "--numjobs=%d --iodepth=%d --bs=%s --size=%d --offset_increment=%d"
                            .formatted(tuning.jobs, tuning.depth, tuning.block, part, part)
                    + CHECKED;
            Kernel.settle();
            write = Math.max(write, Fio.bandwidth("write", List.of(file), options + PRODUCED));
            read = Math.max(read, Fio.bandwidth("read", List.of(file), options));
            Files.delete(file);
        }
        return new CheckedFio(write, read);
    }
}
