package io.tiermem.llama;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.api.TierMemException;
import io.tiermem.llama.internal.ffi.GgmlTensor;
import io.tiermem.llama.internal.ffi.Libllama;
import io.tiermem.llama.internal.ffi.Release;
import io.tiermem.llama.internal.ffi.Struct;
import java.lang.foreign.MemoryLayout;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The C compiler checks our structs against each release's real headers, and builds libraries that we must refuse. */
class LayoutTest {
    @TempDir
    Path folder;

    /** Returns what the compiler complains of. */
    String compile(String source, String... options) throws Exception {
        List<String> command = new ArrayList<>(List.of(
                "cc", Files.writeString(folder.resolve("check.c"), source).toString()));
        command.addAll(List.of(options));
        Process compiler = new ProcessBuilder(command).redirectErrorStream(true).start();
        String output = new String(compiler.getInputStream().readAllBytes(), UTF_8);
        return compiler.waitFor() == 0 ? "" : "failed: " + output;
    }

    String check(Release layouts, Release headers) throws Exception {
        List<String> claims = new ArrayList<>(List.of(
                "GGML_OP_NONE == " + GgmlTensor.OP_NONE,
                "GGML_TYPE_I32 == " + GgmlTensor.TYPE_I32,
                "GGML_TENSOR_FLAG_COMPUTE == " + GgmlTensor.FLAG_COMPUTE,
                "GGML_MAX_SRC == " + GgmlTensor.SOURCES,
                "GGML_LOG_LEVEL_ERROR == 4 && GGML_BACKEND_DEVICE_TYPE_CPU == 0 && LLAMA_VOCAB_TYPE_NONE == 0",
                "sizeof(struct llama_sampler_chain_params) == 1 && sizeof(struct ggml_backend_feature) == 16",
                "sizeof(struct ggml_init_params) == 24 && offsetof(struct ggml_init_params, no_alloc) == 16"));
        claims.add("__builtin_types_compatible_p(__typeof__(llama_sampler_init_penalties), struct llama_sampler *("
                + (layouts.penaltiesTakeVocabularySize() ? "int32_t, " : "") + "int32_t, float, float, float))");
        for (Struct struct : List.of(
                layouts.modelParams(),
                layouts.contextParams(),
                Release.BATCH,
                Release.CANDIDATE,
                Release.CANDIDATES,
                Release.TENSOR,
                Release.THREAD_POOL)) {
            String type = "struct " + struct.name();
            claims.add("sizeof(" + type + ") == " + struct.layout().byteSize());
            for (MemoryLayout field : struct.layout().memberLayouts()) {
                field.name().ifPresent(name -> {
                    claims.add("offsetof(" + type + ", " + name + ") == " + struct.offset(name));
                    claims.add("sizeof(((" + type + " *) 0)->" + name + ") == " + field.byteSize());
                });
            }
        }
        Path include = Libraries.paths("TIERMEM_TEST_LLAMA_HEADERS").stream()
                .filter(path -> path.toString().contains(headers.toString()))
                .findFirst()
                .orElseThrow();
        String source = claims.stream()
                .map(claim -> "_Static_assert(" + claim + ", \"\");\n")
                .collect(Collectors.joining("", "#include <llama.h>\n", ""));
        return compile(source, "-fsyntax-only", "-I" + include);
    }

    @ParameterizedTest
    @EnumSource
    void theStructsAreThoseOfTheHeaders(Release release) throws Exception {
        assertThat(check(release, release)).isEmpty();
    }

    @Test
    void anotherReleasesStructsAreNot() throws Exception {
        assertThat(check(Release.F5E6915, Release.B9222)).contains("static assertion failed");
    }

    @ParameterizedTest
    @ValueSource(strings = {"0.9.4", "1.0.0"})
    void anUnknownBuildIsRefused(String version) throws Exception {
        Path library = folder.resolve("libllama.so");
        String source = """
                struct params { long words[40]; };
                const char *ggml_version(void) { return "%s"; }
                struct params llama_model_default_params(void) { return (struct params) {{1}}; }
                struct params llama_context_default_params(void) { return (struct params) {{1}}; }
                void _Z29llama_internal_get_tensor_mapB5cxx11PK11llama_model(void) {}
                """.formatted(version);
        assertThat(compile(source, "-shared", "-fPIC", "-o", library.toString()))
                .isEmpty();
        assertThatThrownBy(() -> Libllama.open(folder))
                .isInstanceOf(TierMemException.class)
                .hasMessageContainingAll("unknown build", "ggml " + version, "f5e6915", "b9222");
    }

    @Test
    void aMissingLibraryIsNamed() {
        assertThatThrownBy(() -> Libllama.open(folder)).hasMessageContainingAll(folder.toString(), Libllama.VARIABLE);
    }
}
