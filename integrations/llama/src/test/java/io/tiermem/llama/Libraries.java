package io.tiermem.llama;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.tiermem.llama.internal.ffi.Libllama;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/** The libraries that {@code ./verify} has fetched. Without one, the tests that need it are skipped. */
final class Libraries {
    private Libraries() {}

    static List<Path> paths(String variable) {
        String value = System.getenv().getOrDefault(variable, "");
        assumeTrue(!value.isBlank(), variable + " is not set; ./verify sets it");
        return Stream.of(value.split(":", -1)).map(Path::of).toList();
    }

    static List<Libllama> all() {
        return paths("TIERMEM_TEST_LIBLLAMAS").stream().map(Libllama::open).toList();
    }

    static Libllama best() {
        return Libllama.open(paths(Libllama.VARIABLE).getFirst());
    }
}
