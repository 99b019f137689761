package io.tiermem.shim.cuda;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Checks the bindings against NVIDIA's own header, stub library and assembler. */
@EnabledOnOs(OS.LINUX)
class DriverTest {
    @TempDir
    Path folder;

    @AfterEach
    void forget() {
        System.clearProperty(Driver.LIBRARY);
    }

    private static Path kit(String file) {
        String kit = System.getenv("TIERMEM_TEST_CUDA_KIT");
        assumeTrue(kit != null, "NVIDIA's header, stub and ptxas are not installed; see docs/devices.md");
        return Path.of(kit, file);
    }

    private static void assertRefused(Object library, String words) {
        System.setProperty(Driver.LIBRARY, library.toString());
        assertThatThrownBy(Driver::start).isInstanceOfSatisfying(TierMemException.class, e -> {
            assertThat(e.reason()).isEqualTo(Reason.UNAVAILABLE);
            assertThat(e.getMessage()).hasLineCount(1).contains(words, "; install");
        });
    }

    private static void assertSucceeds(String... command) throws Exception {
        Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
        String output = new String(process.getInputStream().readAllBytes(), UTF_8);
        assertThat(process.waitFor()).as(output).isZero();
    }

    @Test
    void aMissingOrWrongLibraryGetsOneLine() {
        assertRefused(folder.resolve("libcuda.so.1"), "No CUDA driver");
        assertRefused("libm.so.6", "lacks cuInit");
    }

    @Test
    void theStubHasEverySymbolAndIsRefused() {
        assertRefused(kit("libcuda.so"), "NVIDIA's stub");
        assertThat(Call.values()).allMatch(new Driver(kit("libcuda.so").toString())::has);
    }

    /** Where cuda.h has a newer version of a function, a macro turns the plain name into that one. */
    @Test
    void eachFunctionHasTheHeadersVersionAndArity() throws Exception {
        var source = new StringBuilder("#include <cuda.h>\nvoid calls(void) {\n");
        for (Call call : Call.values()) {
            String plain = call.symbol.replaceFirst("_v\\d$", "");
            var arguments = new ArrayList<>(Collections.nCopies(call.arity, "0"));
            if (call == Call.PREFETCH || call == Call.ADVISE) {
                arguments.set(call == Call.PREFETCH ? 2 : 3, "(CUmemLocation){0}");
            }
            source.append("%s(%s);\n".formatted(plain, String.join(", ", arguments)))
                    .append("#define TEXT(name) #name\n#define EXPANDED(name) TEXT(name)\n")
                    .append("_Static_assert(!__builtin_strcmp(EXPANDED(%s), \"%s\"), \"version\");\n"
                            .formatted(plain, call.symbol));
        }
        Path file = Files.writeString(folder.resolve("calls.c"), source.append("}\n"));
        assertSucceeds("gcc", "-fsyntax-only", "-Werror", "-isystem", kit("").toString(), file.toString());
    }

    @ParameterizedTest
    @ValueSource(strings = {"sm_75", "sm_90", "sm_120"})
    void theKernelAssembles(String architecture) throws Exception {
        Path source = Files.writeString(folder.resolve("pattern.ptx"), GpuProbe.source());
        Path binary = folder.resolve("pattern.cubin");
        assertSucceeds(
                kit("ptxas").toString(), "-Werror", "-arch", architecture, "-o", binary.toString(), source.toString());
    }
}
