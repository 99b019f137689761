package io.tiermem.valkey;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Runs other programs, which must succeed, and returns what they print. */
final class Programs {
    private Programs() {}

    /** Starts a JVM on the tests' class path. */
    static String java(String... arguments) throws IOException {
        var command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1",
                "-cp",
                System.getProperty("java.class.path")));
        command.addAll(List.of(arguments));
        return run(new ProcessBuilder(command));
    }

    static String openssl(Path folder, String arguments) throws IOException {
        return run(new ProcessBuilder(("openssl " + arguments).split(" ", -1)).directory(folder.toFile()));
    }

    private static String run(ProcessBuilder program) throws IOException {
        Process process = program.redirectErrorStream(true).start();
        String output = new String(process.getInputStream().readAllBytes(), ISO_8859_1);
        assertThat(process.onExit().join().exitValue()).as(output).isZero();
        return output;
    }
}
