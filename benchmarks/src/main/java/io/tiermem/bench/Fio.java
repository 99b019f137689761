package io.tiermem.bench;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.stream.Collectors;
import java.util.stream.DoubleStream;

/** A drive's direct sequential bandwidth by fio, as the best of several ways to ask. */
final class Fio {
    static final String QUEUED = "--ioengine=libaio --iodepth=16 --bs=2m";

    private static final int ROUNDS_BESIDE = 3;

    private static final List<String> TUNINGS = List.of(
            "--ioengine=libaio --iodepth=4 --bs=2m",
            QUEUED,
            "--ioengine=libaio --iodepth=32 --bs=512k",
            "--ioengine=psync --bs=4m");

    /** Buffers on huge pages, as tiermem has them. Small pages split each request into many segments. */
    private static final Map<String, String> HUGE_BUFFERS = Map.of("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1");

    /** The CPU time is that of fio's threads, without interrupts and the kernel's workers. */
    record Run(double bytesPerSecond, double cpuSecondsPerByte) {}

    /** The seconds of an engine's step and the drive's bytes a second, while both run. */
    record Beside(double seconds, double bytesPerSecond) {}

    private Fio() {}

    /** Repeats a step while fio reads, which shows how far this machine can do both at once. */
    static Beside beside(List<Path> files, Runnable step) throws InterruptedException, ExecutionException {
        var fio = new FutureTask<>(() -> {
            double[] drive = new double[ROUNDS_BESIDE];
            for (int round = 0; round < drive.length; round++) {
                drive[round] = bandwidth("read", files, QUEUED);
            }
            return Report.median(drive);
        });
        Thread.ofPlatform().start(fio);
        DoubleStream.Builder seconds = DoubleStream.builder();
        do {
            long start = System.nanoTime();
            step.run();
            seconds.add((System.nanoTime() - start) / 1e9);
        } while (!fio.isDone());
        return new Beside(Report.median(seconds.build().toArray()), fio.get());
    }

    static void require() throws IOException, InterruptedException {
        if (!Programs.runs("fio", "--version")) {
            throw new IOException("this benchmark compares with fio; install it, as with apt-get install fio");
        }
    }

    /** Returns the bytes per second of going once through some files; {@code mode} is "read" or "write". */
    static double bandwidth(String mode, List<Path> files) throws IOException, InterruptedException {
        double best = 0;
        for (String tuning : TUNINGS) {
            best = Math.max(best, bandwidth(mode, files, tuning));
        }
        return best;
    }

    /** Returns the bytes per second of filling a newly allocated file, as scratch space is filled. The file stays. */
    static double freshWrite(Path file, long bytes) throws IOException, InterruptedException {
        double best = 0;
        for (String tuning : TUNINGS) {
            Files.deleteIfExists(file);
            Kernel.settle();
            String whole = " --fallocate=native --runtime=0 --size=" + bytes;
            best = Math.max(best, bandwidth("write", List.of(file), tuning + whole));
        }
        return best;
    }

    static double bandwidth(String mode, List<Path> files, String tuning) throws IOException, InterruptedException {
        return run(mode, files, tuning).bytesPerSecond();
    }

    static Run run(String mode, List<Path> files, String tuning) throws IOException, InterruptedException {
        var command = new ArrayList<>(List.of(
                "fio",
                "--name=drive",
                "--output-format=json",
                "--direct=1",
                "--iomem_align=2m",
                "--file_service_type=sequential",
                "--runtime=8",
                "--rw=" + mode,
                files.stream()
                        .map(file -> file.toString().replace(":", "\\:"))
                        .collect(Collectors.joining(":", "--filename=", ""))));
        command.addAll(List.of(tuning.split(" ", -1)));
        JsonNode job = Programs.json(command, HUGE_BUFFERS).requiredAt("/jobs/0");
        JsonNode moved = job.required(mode);
        double speed = moved.required("bw_bytes").asDouble();
        double busy = (job.path("usr_cpu").asDouble() + job.path("sys_cpu").asDouble()) / 100;
        double cpuSeconds = busy * job.path("job_runtime").asDouble() / 1e3;
        Bench.say("fio %s %s: %.2f GB/s".formatted(mode, tuning, speed / 1e9));
        return new Run(speed, cpuSeconds / moved.required("io_bytes").asDouble());
    }
}
