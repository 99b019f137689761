package io.tiermem.bench;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Runs other programs. Their standard error is ours. */
final class Programs {
    /** The peers have no need of the network, and report no usage. */
    private static final Map<String, String> OFFLINE =
            Map.of("HF_HUB_OFFLINE", "1", "DO_NOT_TRACK", "1", "LMCACHE_TRACK_USAGE", "false");

    private Programs() {}

    /** Runs a program that prints JSON, and returns that. */
    static JsonNode json(List<String> command, Map<String, String> environment)
            throws IOException, InterruptedException {
        return Report.JSON.readTree(text(command, environment).replaceFirst("^[^\\[{]*", ""));
    }

    /** Runs a program, and returns what it prints. */
    static String text(List<String> command, Map<String, String> environment) throws IOException, InterruptedException {
        var builder = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT);
        builder.environment().putAll(environment);
        Process process = builder.start();
        String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        if (process.waitFor() != 0) {
            throw new IOException(command.getFirst() + " failed with status " + process.exitValue() + "; see above");
        }
        return output;
    }

    /** Runs a main class in a JVM of its own, whose heap is small and fixed so that it takes the same on every side. */
    static JsonNode java(Class<?> main, Object... arguments) throws IOException, InterruptedException {
        return java("128m", Map.of(), main, arguments);
    }

    static JsonNode java(String heap, Map<String, String> environment, Class<?> main, Object... arguments)
            throws IOException, InterruptedException {
        var command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "--enable-native-access=ALL-UNNAMED",
                "--add-modules=jdk.incubator.vector",
                "--sun-misc-unsafe-memory-access=allow",
                "-Xms" + heap,
                "-Xmx" + heap,
                "-XX:MaxDirectMemorySize=2g",
                "-XX:+AlwaysPreTouch",
                "-XX:+ExitOnOutOfMemoryError",
                "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
                "-cp",
                System.getProperty("java.class.path"),
                main.getName()));
        for (Object argument : arguments) {
            command.add(argument.toString());
        }
        return json(command, environment);
    }

    /** Runs one of this package's Python scripts, from a copy in a folder. */
    static JsonNode python(String python, Path folder, String name, Object... arguments)
            throws IOException, InterruptedException {
        Path script = folder.resolve(name);
        try (InputStream source = Objects.requireNonNull(Programs.class.getResourceAsStream(name))) {
            Files.write(script, source.readAllBytes());
        }
        var command = new ArrayList<>(List.of(python, script.toString()));
        for (Object argument : arguments) {
            command.add(argument.toString());
        }
        return json(command, OFFLINE);
    }

    static boolean runs(String... command) throws InterruptedException {
        try {
            var builder = new ProcessBuilder(command).redirectErrorStream(true);
            return builder.redirectOutput(ProcessBuilder.Redirect.DISCARD)
                            .start()
                            .waitFor()
                    == 0;
        } catch (IOException _) {
            return false;
        }
    }
}
