package io.tiermem.cli.selftest;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.tiermem.cli.selftest.SelfTest.Check;
import io.tiermem.cli.selftest.SelfTest.Status;
import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.PrintStream;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.ObjDoubleConsumer;

/**
 * Runs a {@link Job} in a JVM of its own, as a driver that hangs, crashes or loses its context takes the whole process
 * with it. The job goes in on standard input. Each figure comes back as a line, and then the outcome.
 */
public final class JobProcess {
    private static final String FIGURE = "figure";
    private static final String OUTCOME = "outcome";

    private JobProcess() {}

    /** Runs the job on standard input. */
    public static void main(String[] args) throws IOException, ClassNotFoundException {
        var job = (Job) new ObjectInputStream(System.in).readObject();
        var out = new PrintStream(System.out, true, UTF_8);
        Check check = job.run((key, value) -> out.println(FIGURE + "\t" + key + "\t" + value));
        out.println(OUTCOME + "\t" + check.status() + "\t" + check.detail().replace('\n', ' '));
        System.exit(0);
    }

    static Check run(Job job, Duration limit, ObjDoubleConsumer<String> figures) {
        return run(command(), job, limit, figures);
    }

    private static List<String> command() {
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "--enable-native-access=ALL-UNNAMED",
                "-cp",
                System.getProperty("java.class.path")
                        + File.pathSeparator
                        + System.getProperty("jdk.module.path", "")));
        System.getProperties().stringPropertyNames().stream()
                .filter(name -> name.startsWith("tiermem.") || name.startsWith("org.slf4j."))
                .forEach(name -> command.add("-D" + name + "=" + System.getProperty(name)));
        command.add(JobProcess.class.getName());
        return command;
    }

    static Check run(List<String> command, Job job, Duration limit, ObjDoubleConsumer<String> figures) {
        String name = job.part().title();
        try {
            Process process = new ProcessBuilder(command)
                    .redirectError(ProcessBuilder.Redirect.INHERIT)
                    .start();
            var talk = new FutureTask<>(() -> talk(process, job, figures));
            Thread.ofPlatform().daemon().start(talk);
            try {
                return talk.get(limit.toMillis(), TimeUnit.MILLISECONDS);
            } finally {
                // The next part needs the GPU's memory, which is free only once this process has gone.
                var _ = process.destroyForcibly().waitFor(5, TimeUnit.SECONDS);
            }
        } catch (TimeoutException e) {
            return new Check(name, Status.FAILED, "it was stopped after " + limit.toSeconds() + " seconds");
        } catch (IOException | ExecutionException e) {
            return new Check(name, Status.FAILED, "its process could not be run: " + e.getMessage());
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            return new Check(name, Status.FAILED, "it was interrupted");
        }
    }

    private static Check talk(Process process, Job job, ObjDoubleConsumer<String> figures)
            throws IOException, InterruptedException {
        try (var in = new ObjectOutputStream(process.getOutputStream())) {
            in.writeObject(job);
        }
        try (BufferedReader lines = process.inputReader(UTF_8)) {
            for (String line; (line = lines.readLine()) != null; ) {
                // Native libraries and a crashing JVM print lines of their own.
                String[] fields = line.split("\t", 3);
                if (fields.length == 3 && fields[0].equals(FIGURE)) {
                    figures.accept(fields[1], Double.parseDouble(fields[2]));
                } else if (fields.length == 3 && fields[0].equals(OUTCOME)) {
                    return new Check(job.part().title(), Status.valueOf(fields[1]), fields[2]);
                }
            }
        }
        return new Check(
                job.part().title(),
                Status.FAILED,
                "its process ended with code " + process.waitFor() + "; look for an hs_err file here, and in dmesg");
    }
}
