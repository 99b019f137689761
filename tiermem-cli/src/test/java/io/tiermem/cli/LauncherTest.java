package io.tiermem.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** Runs the real launcher in a small checkout whose Maven counts its builds and whose Java prints its arguments. */
@DisabledOnOs(value = OS.WINDOWS, disabledReason = "the launcher is a bash script")
class LauncherTest {
    @TempDir
    Path scratch;

    private Path checkout;
    private Path source;

    private record Result(int exit, List<String> out, String err) {}

    @BeforeEach
    void makeACheckout() throws IOException {
        checkout = scratch.resolve("a checkout");
        script(checkout.resolve("tiermem"), Files.readString(Path.of("../tiermem")));
        try (var scripts = Files.newDirectoryStream(Path.of("../scripts"), "*.sh")) {
            for (Path script : scripts) {
                write(checkout.resolve("scripts/" + script.getFileName()), Files.readString(script));
            }
        }
        write(checkout.resolve("pom.xml"), "");
        write(checkout.resolve("benchmarks/pom.xml"), "");
        write(checkout.resolve("integrations/library.jar"), "");
        source = write(checkout.resolve("tiermem-cli/src/main/A.java"), "class A {}");
        script(checkout.resolve("mvnw"), """
                #!/bin/sh
                while [ "$1" != --projects ]; do shift; done
                echo "$2" >>builds
                if [ -e broken ]; then echo "[INFO] noise"; echo "[ERROR] A.java: no"; exit 1; fi
                sleep 0.3
                mkdir -p "$2/target/maven-archiver"
                printf 'artifactId=a\\nversion=1\\n' >"$2/target/maven-archiver/pom.properties"
                printf %s "$PWD/integrations/library.jar" >"$2/target/runtime.classpath"
                touch "$2/target/a-1.jar"
                """);
        write(scratch.resolve("a jdk/release"), "JAVA_VERSION=\"25.0.1\"\n");
        script(scratch.resolve("a jdk/bin/javac"), "#!/bin/sh\n");
        script(scratch.resolve("a jdk/bin/java"), """
                #!/bin/sh
                printf '%s\\n' "$@"
                exit 7
                """);
        Files.createSymbolicLink(scratch.resolve("link"), Path.of("a checkout/tiermem"));
    }

    @Test
    void passesArgumentsAndTheExitCodeThrough() throws Exception {
        Result result = finish(start("generate", "--prompt", "two  words *", ""));

        assertThat(result.out()).endsWith("io.tiermem.cli.Main", "generate", "--prompt", "two  words *", "");
        assertThat(result.out())
                .contains("-Dtiermem.scripts=" + checkout.toRealPath().resolve("scripts"));
        assertThat(result.exit()).isEqualTo(7);
        assertThat(checkout.resolve("target/launcher/tiermem-cli").toFile().list())
                .contains("a-1.jar", "library.jar");
    }

    @Test
    void onlyGenerateAndServeLoadTheIncubatorModule() throws Exception {
        String flag = "--add-modules=jdk.incubator.vector";
        assertThat(finish(start("generate")).out()).containsSubsequence(flag, "io.tiermem.cli.Main");
        assertThat(finish(start("serve")).out()).containsSubsequence(flag, "io.tiermem.cli.Main");
        assertThat(finish(start("inspect", "generate")).out()).doesNotContain(flag);
        assertThat(finish(start()).out()).doesNotContain(flag);
    }

    @Test
    void buildsOnlyWhenTheSourcesChange() throws Exception {
        finish(start());
        write(checkout.resolve("tiermem-cli/src/test/ATest.java"), "");
        assertThat(finish(start()).err()).isEmpty();
        assertThat(builds()).hasSize(1);

        write(source, "class B {}");
        finish(start());
        Files.delete(source);
        finish(start());
        assertThat(builds()).hasSize(3);
    }

    @Test
    void twoFirstRunsShareOneBuild() throws Exception {
        Process first = start();
        Process second = start();

        assertThat(List.of(finish(first), finish(second)))
                .extracting(Result::exit)
                .containsOnly(7);
        assertThat(builds()).hasSize(1);
    }

    @Test
    void aFailedBuildNamesItsErrorAndIsTriedAgain() throws Exception {
        Path broken = write(checkout.resolve("broken"), "");
        Result result = finish(start());
        assertThat(result.exit()).isEqualTo(1);
        assertThat(result.err()).contains("the build failed: A.java: no (see ");

        Files.delete(broken);
        assertThat(finish(start()).exit()).isEqualTo(7);
    }

    @Test
    void benchRunsItsOwnModule() throws Exception {
        assertThat(finish(start("bench", "lease")).out()).endsWith("io.tiermem.bench.Main", "lease");
        assertThat(builds()).containsExactly("benchmarks");
    }

    private List<String> builds() throws IOException {
        return Files.readAllLines(checkout.resolve("builds"));
    }

    private Process start(String... args) throws IOException {
        var command = new ArrayList<>(List.of("./link"));
        command.addAll(List.of(args));
        var process = new ProcessBuilder(command).directory(scratch.toFile());
        process.environment().keySet().retainAll(List.of("PATH"));
        process.environment().put("HOME", scratch.toString());
        process.environment().put("JAVA_HOME", scratch.resolve("a jdk").toString());
        return process.start();
    }

    private static Result finish(Process process) throws IOException, InterruptedException {
        List<String> out = process.inputReader().readAllLines();
        String err = process.errorReader().readAllAsString();
        return new Result(process.waitFor(), out, err);
    }

    private static Path write(Path file, String text) throws IOException {
        Files.createDirectories(file.getParent());
        return Files.writeString(file, text);
    }

    private static void script(Path file, String text) throws IOException {
        Files.setPosixFilePermissions(write(file, text), PosixFilePermissions.fromString("rwx------"));
    }
}
