package io.tiermem.cli.selftest;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** A fresh copy of the double of libcuda and libcufile. Its switches hold in this process only. */
@SuppressWarnings("restricted")
public record LoadedDouble(Path library) {
    private static final List<String> PROPERTIES = List.of("tiermem.cuda.library", "tiermem.cufile.library");

    /** Makes the double the driver, or skips the test if it is not built. */
    public static LoadedDouble use(Path folder, Map<String, Long> switches) throws Throwable {
        String built = System.getenv("TIERMEM_TEST_CUDA_DOUBLE");
        assumeTrue(built != null, "the double of libcuda is not built; see docs/devices.md");
        var copy = new LoadedDouble(Files.copy(Path.of(built), folder.resolve("libcuda-double.so")));
        PROPERTIES.forEach(property -> System.setProperty(property, copy.library.toString()));
        MethodHandle set = copy.function("double_set", FunctionDescriptor.ofVoid(ADDRESS, JAVA_LONG));
        for (var entry : switches.entrySet()) {
            set.invoke(Arena.ofAuto().allocateFrom(entry.getKey()), entry.getValue());
        }
        return copy;
    }

    /** Goes back to the real driver. */
    public static void forget() {
        PROPERTIES.forEach(System::clearProperty);
    }

    /** Returns the first of the driver's rules that was broken, or nothing. */
    String violation() throws Throwable {
        var text = (MemorySegment)
                function("double_violation", FunctionDescriptor.of(ADDRESS)).invoke();
        return text.reinterpret(256).getString(0);
    }

    private MethodHandle function(String name, FunctionDescriptor type) {
        return Linker.nativeLinker()
                .downcallHandle(
                        SymbolLookup.libraryLookup(library, Arena.global()).findOrThrow(name), type);
    }
}
