package io.tiermem.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** Runs the real installer of libllama with a pip, a CMake and a micromamba that only record calls and write files. */
@EnabledOnOs(value = OS.LINUX, disabledReason = "libllama is installed on Linux only")
class InstallLlamaTest {
    private static final Path SCRIPTS = Path.of("../scripts").toAbsolutePath();
    private static final String REAL_TOOLS =
            "awk bash cat cksum cp cut dirname flock grep gzip ln mkdir mv nproc rm sed sleep sort tar tee touch tr uname";

    @TempDir
    Path scratch;

    private Path home;

    private record Result(int exit, String out, String err) {
        Path library() {
            assertThat(exit).as(err).isZero();
            assertThat(out).hasLineCount(1);
            return Path.of(out.strip());
        }
    }

    @BeforeEach
    void makeAHost() throws IOException {
        home = scratch.resolve("a home");
        Files.createDirectories(home.resolve("bin"));
        for (String tool : REAL_TOOLS.split(" ", -1)) {
            for (String folder : System.getenv("PATH").split(File.pathSeparator, -1)) {
                if (Files.isExecutable(Path.of(folder, tool))) {
                    Files.createSymbolicLink(home.resolve("bin", tool), Path.of(folder, tool));
                    break;
                }
            }
        }
        fake("c++", "");
        fake("make", "");
        fake("sha256sum", "sed -n 's/^readonly LLAMA_SOURCE_SHA256=//p' '" + SCRIPTS + "/llama.sh'");
        fake("python3", """
                case $* in
                *download*--require-hashes*)
                  echo download >>~/calls
                  cd "${!#}"
                  name=llama_cpp_python-0.3.38
                  mkdir -p $name/vendor/llama.cpp/{,ggml/}include
                  touch $name/vendor/llama.cpp/{include/llama.h,ggml/include/ggml.h}
                  tar -czf $name.tar.gz $name ;;
                *install*cmake*)
                  mkdir -p "${@: -2:1}/bin"
                  cp ~/cmake "${@: -2:1}/bin" ;;
                esac
                """);
        fake("cmake", """
                [ "$1" = --build ] || exit 0
                echo build >>~/calls
                mkdir -p "$2/bin"
                touch "$2/bin/"{libllama.so.1,libggml.so}
                ln -s libllama.so.1 "$2/bin/libllama.so"
                echo "[ 50%] Building"
                sleep 0.2
                [ ! -e ~/interrupt ] || kill -TERM $PPID
                [ ! -e ~/broken ]
                """);
        fake("micromamba", """
                echo conda >>~/calls
                mkdir -p "$4"/{lib,include}
                touch "$4"/{lib/libllama.so,include/llama.h}
                """);
    }

    /** JUnit would warn of each link that leads out of its folder. */
    @AfterEach
    void removeTheLinks() throws IOException {
        for (String tool : REAL_TOOLS.split(" ", -1)) {
            Files.deleteIfExists(home.resolve("bin").resolve(tool));
        }
    }

    @Test
    void buildsOnceAndKeepsOnlyTheLibrariesAndHeaders() throws Exception {
        Result first = install();
        Path library = first.library();

        assertThat(first.err()).contains("50%").doesNotContain("warning");
        assertThat(library).isRegularFile().hasFileName("libllama.so");
        assertThat(library.resolveSibling("libggml.so")).exists();
        assertThat(library.resolveSibling("../include").toFile().list()).containsOnly("llama.h", "ggml.h");
        assertThat(home.resolve(".cache/tiermem/llama/scratch")).doesNotExist();
        assertThat(List.of(install(), install("--cached"))).containsOnly(new Result(0, first.out(), ""));
        assertThat(calls()).containsExactly("download", "build");
    }

    @Test
    void twoFirstRunsShareOneBuild() throws Exception {
        Process first = start(SCRIPTS + "/install-llama.sh");
        Path library = install().library();

        assertThat(finish(first).library()).isEqualTo(library);
        assertThat(calls()).containsExactly("download", "build");
    }

    @Test
    void theCachedOptionNeverDownloads() throws Exception {
        assertThat(install("--cached")).isEqualTo(new Result(1, "", ""));
        assertThat(calls()).isEmpty();

        Path prebuilt = install("--prebuilt").library();
        assertThat(install("--cached").library()).isEqualTo(prebuilt);
        assertThat(install().library())
                .isNotEqualTo(prebuilt)
                .isEqualTo(install("--cached").library());
    }

    @Test
    void buildsNothingOfASourceWithAnotherHash() throws Exception {
        fake("sha256sum", "echo 0123");

        Result result = install("--tuned");

        assertThat(result.exit()).isEqualTo(1);
        assertThat(result.err()).contains("does not have the SHA-256");
        assertThat(calls()).containsExactly("download");
    }

    @Test
    void takesAMissingCmakeFromPip() throws Exception {
        Files.move(home.resolve("bin/cmake"), home.resolve("cmake"));

        assertThat(install("--tuned").library()).exists();
    }

    @Test
    void fallsBackWithAWarningUntilThereIsACompiler() throws Exception {
        Files.delete(home.resolve("bin/c++"));
        Result result = install();
        assertThat(result.library().toString()).contains("b9222");
        assertThat(result.err()).contains("no C++ compiler", "warning", "slower", "install-llama.sh --tuned");

        fake("c++", "");
        assertThat(install().library().toString()).contains("f5e6915");
    }

    @Test
    void triesAFailedBuildAgainOnlyWhenAsked() throws Exception {
        Path broken = Files.createFile(home.resolve("broken"));
        assertThat(install().err()).contains("the build of llama.cpp failed (see ", "warning");
        assertThat(install().err()).contains("an earlier build", "warning");
        assertThat(calls()).containsExactly("download", "build", "conda");

        Files.delete(broken);
        assertThat(install("--tuned").library()).isEqualTo(install().library());
    }

    @Test
    void anInterruptedBuildLeavesNothingAndDoesNotFallBack() throws Exception {
        Path interrupt = Files.createFile(home.resolve("interrupt"));
        assertThat(install().exit()).isEqualTo(143);
        assertThat(install("--cached").exit()).isEqualTo(1);

        Files.delete(interrupt);
        assertThat(install().library().toString()).contains("f5e6915");
        assertThat(calls()).doesNotContain("conda");
    }

    @Test
    void namesBothCausesWhenNothingWorks() throws Exception {
        Files.delete(home.resolve("bin/c++"));
        Files.delete(home.resolve("bin/micromamba"));

        Result result = install();

        assertThat(result.exit()).isEqualTo(1);
        assertThat(result.out()).isEmpty();
        assertThat(result.err()).contains("no C++ compiler", "needs micromamba", "TIERMEM_LIBLLAMA");
    }

    @Test
    void givesTheTestsBothReleasesWithoutABuild() throws Exception {
        String script = """
                set -euo pipefail
                . "$0/common.sh"
                . "$0/llama.sh"
                install_llama_for_tests
                use_llama_for_tests
                printf '%s\\n' "$TIERMEM_LIBLLAMA" "$TIERMEM_TEST_LIBLLAMAS" "$TIERMEM_TEST_LLAMA_HEADERS"
                """;
        Path cache = home.resolve(".cache/tiermem/llama");
        String prebuilt = cache + "/b9222/lib/libllama.so";
        assertThat(finish(start("-c", script, SCRIPTS.toString())).out().lines())
                .containsExactly(prebuilt, prebuilt, cache + "/f5e6915-headers/include:" + cache + "/b9222/include");
        assertThat(calls()).containsExactly("conda", "download");

        String tuned = install().library().toString();
        assertThat(finish(start("-c", script, SCRIPTS.toString())).out().lines())
                .startsWith(tuned, tuned + ":" + prebuilt);
    }

    private List<String> calls() throws IOException {
        return Files.exists(home.resolve("calls")) ? Files.readAllLines(home.resolve("calls")) : List.of();
    }

    private Result install(String... options) throws IOException, InterruptedException {
        return finish(start(Stream.concat(Stream.of(SCRIPTS + "/install-llama.sh"), Stream.of(options))
                .toArray(String[]::new)));
    }

    private Process start(String... arguments) throws IOException {
        var command = new ArrayList<>(List.of(home.resolve("bin/bash").toString()));
        command.addAll(List.of(arguments));
        var process = new ProcessBuilder(command).directory(scratch.toFile());
        process.environment().clear();
        process.environment().put("HOME", home.toString());
        process.environment().put("PATH", home.resolve("bin").toString());
        return process.start();
    }

    private static Result finish(Process process) throws IOException, InterruptedException {
        String out = process.inputReader().readAllAsString();
        String err = process.errorReader().readAllAsString();
        return new Result(process.waitFor(), out, err);
    }

    private void fake(String tool, String script) throws IOException {
        Path file = Files.writeString(home.resolve("bin", tool), "#!/usr/bin/env bash\n" + script);
        Files.setPosixFilePermissions(file, PosixFilePermissions.fromString("rwx------"));
    }
}
