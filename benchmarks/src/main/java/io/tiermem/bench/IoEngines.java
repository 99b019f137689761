package io.tiermem.bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.function.ToDoubleFunction;

/** From what size a pool of threads is as good as io_uring: fio reads small blocks at random both ways, in turns. */
final class IoEngines {
    private static final int ROUNDS = 3;
    private static final int DEPTH = 16; // As many reads as the cache keeps in flight.
    private static final String RANDOM = "--rw=randread --norandommap --time_based --runtime=1000ms --group_reporting";
    private static final String POOL = " --ioengine=psync --thread --numjobs=" + DEPTH;
    private static final String RING =
            " --ioengine=io_uring --iodepth_batch_complete_max=" + DEPTH + " --iodepth=" + DEPTH;

    private IoEngines() {}

    static void measure(Path folder, long bytes, Report report) throws IOException, InterruptedException {
        Path path = folder.resolve("fio");
        List<Path> file = List.of(path);
        var _ = Fio.run("write", file, Fio.QUEUED + " --runtime=0 --size=" + bytes);
        try {
            var _ = Fio.run("read", file, "--size=2m --bs=64k" + RING);
        } catch (IOException _) {
            report.put("io_uring", "skipped: this host refuses it");
            Files.delete(path);
            return;
        }
        for (String size : List.of("64k", "256k")) {
            var pool = new Fio.Run[ROUNDS];
            var ring = new Fio.Run[ROUNDS];
            for (int round = 0; round < ROUNDS; round++) {
                pool[round] = Fio.run("read", file, RANDOM + POOL + " --bs=" + size);
                ring[round] = Fio.run("read", file, RANDOM + RING + " --bs=" + size);
            }
            double speed = median(pool, Fio.Run::bytesPerSecond);
            report.put("io_uring_speed_over_pool_" + size, median(ring, Fio.Run::bytesPerSecond) / speed);
            report.put(
                    "io_uring_cpu_over_pool_" + size,
                    median(ring, Fio.Run::cpuSecondsPerByte) / median(pool, Fio.Run::cpuSecondsPerByte));
            report.put("fio_pool_bytes_per_second_" + size, (long) speed);
        }
        Files.delete(path);
    }

    private static double median(Fio.Run[] runs, ToDoubleFunction<Fio.Run> figure) {
        return Report.median(Arrays.stream(runs).mapToDouble(figure).toArray());
    }
}
