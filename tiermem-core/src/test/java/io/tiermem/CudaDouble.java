package io.tiermem;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.tiermem.api.spi.Platform;
import io.tiermem.api.spi.Settings;
import io.tiermem.shim.LinuxPlatform;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongSupplier;
import java.util.stream.Stream;

/** A fresh copy of the C double of libcuda and libcufile, which stands in for them until it closes. See double.h. */
@SuppressWarnings("restricted")
final class CudaDouble implements AutoCloseable {
    static final String LIBRARY = "tiermem.cuda.library";
    static final String CUFILE_LIBRARY = "tiermem.cufile.library";

    private final SymbolLookup symbols;

    CudaDouble(Path folder) {
        String built = System.getenv("TIERMEM_TEST_CUDA_DOUBLE");
        assumeTrue(built != null, "the double of libcuda is not built; see docs/devices.md");
        try {
            Path copy = Files.copy(Path.of(built), folder.resolve("libcuda-double.so"));
            symbols = SymbolLookup.libraryLookup(copy, Arena.global());
            System.setProperty(LIBRARY, copy.toString());
            System.setProperty(CUFILE_LIBRARY, copy.toString());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    Platform open(Integer... gpus) {
        return LinuxPlatform.open(new Settings(false, -1, null, List.of(), List.of(gpus)));
    }

    private Object call(String name, FunctionDescriptor type, Object... arguments) {
        try {
            return Linker.nativeLinker()
                    .downcallHandle(symbols.findOrThrow(name), type)
                    .invokeWithArguments(arguments);
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    private static MemorySegment text(String text) {
        return Arena.ofAuto().allocateFrom(text);
    }

    void set(String name, long value) {
        call("double_set", FunctionDescriptor.ofVoid(ADDRESS, JAVA_LONG), text(name), value);
    }

    long get(String name) {
        return (long) call("double_get", FunctionDescriptor.of(JAVA_LONG, ADDRESS), text(name));
    }

    /** Returns how often some functions have been called in all, by their exported names; "" stands for every one. */
    long calls(String... functions) {
        return Stream.of(functions)
                .mapToLong(name -> (long) call("double_calls", FunctionDescriptor.of(JAVA_LONG, ADDRESS), text(name)))
                .sum();
    }

    void await(String name, long value) {
        await(name, () -> get(name), value);
    }

    static void await(String name, LongSupplier actual, long value) {
        long deadline = System.nanoTime() + Duration.ofMinutes(1).toNanos();
        while (actual.getAsLong() != value && System.nanoTime() - deadline < 0) {
            LockSupport.parkNanos(1_000_000);
        }
        assertThat(actual.getAsLong()).as(name).isEqualTo(value);
    }

    void failNext(String function, int result) {
        call("double_fail", FunctionDescriptor.ofVoid(ADDRESS, JAVA_INT), text(function), result);
    }

    /** Asserts that no rule was broken and, unless a context was lost, that everything was freed. */
    @Override
    public void close() {
        System.clearProperty(LIBRARY);
        System.clearProperty(CUFILE_LIBRARY);
        var violation = (MemorySegment) call("double_violation", FunctionDescriptor.of(ADDRESS));
        assertThat(violation.reinterpret(256).getString(0)).isEmpty();
        await("contexts", get("cufile_contexts"));
        if (get("lost") == 0) {
            for (String held :
                    List.of("reservations", "handles", "mappings", "pins", "streams", "events", "modules", "files")) {
                assertThat(get(held)).as(held).isZero();
            }
        }
    }
}
