package io.tiermem.shim.cuda;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.util.Arrays;
import java.util.Collections;
import java.util.EnumMap;
import java.util.Map;
import java.util.function.LongConsumer;

/**
 * NVIDIA's driver library. On both supported ABIs each of its arguments travels in a 64-bit register or slot, so one
 * downcall serves every function. The library is never unloaded, as it has threads of its own.
 */
@SuppressWarnings("restricted")
final class Driver {
    /** The system property that names another library. */
    static final String LIBRARY = "tiermem.cuda.library";

    static final int INVALID_VALUE = 1;
    static final int OUT_OF_MEMORY = 2;
    static final int NOT_SUPPORTED = 801;

    private static final int STUB_LIBRARY = 34;
    private static final int NO_DEVICE = 100;
    private static final int DRIVER_MISMATCH = 803;
    private static final int NAME_BYTES = 256;
    private static final int ARGUMENTS = 11;
    private static final MethodHandle DOWNCALL = Linker.nativeLinker()
            .downcallHandle(FunctionDescriptor.of(
                    JAVA_INT, Collections.nCopies(ARGUMENTS, JAVA_LONG).toArray(MemoryLayout[]::new)));

    private final Map<Call, MemorySegment> functions = new EnumMap<>(Call.class);

    /** Loads and starts the driver, or throws if it has no GPU to give. */
    static Driver start() {
        String library = System.getProperty(LIBRARY, "libcuda.so.1");
        var driver = new Driver(library);
        int result = driver.call(Call.INIT, 0);
        if (result == 0 && driver.deviceCount() > 0) {
            return driver;
        }
        throw unavailable(
                switch (result) {
                    case 0, NO_DEVICE ->
                        "The CUDA driver finds no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES, and in Docker add --gpus all";
                    case STUB_LIBRARY ->
                        library + " is NVIDIA's stub, which cannot run anything;"
                                + " install the driver, and take the stubs folder out of LD_LIBRARY_PATH";
                    case DRIVER_MISMATCH ->
                        "The CUDA library does not match the kernel's NVIDIA module; reboot, or install the driver again";
                    default -> "The CUDA driver does not start: " + driver.describe(result) + "; check nvidia-smi";
                });
    }

    /** Resolves every function. */
    Driver(String library) {
        SymbolLookup symbols;
        try {
            symbols = SymbolLookup.libraryLookup(library, Arena.global());
        } catch (IllegalArgumentException e) {
            throw unavailable(
                    "No CUDA driver, as " + library
                            + " cannot be loaded; install NVIDIA's driver (no toolkit is needed), and in Docker add --gpus all");
        }
        for (Call call : Call.values()) {
            symbols.find(call.symbol).ifPresent(function -> functions.put(call, function));
            if (!has(call) && !call.optional) {
                throw unavailable(library + " lacks " + call.symbol + "; install a driver for CUDA 11 or later");
            }
        }
    }

    boolean has(Call call) {
        return functions.containsKey(call);
    }

    /** Returns a function's {@code CUresult}, which is {@link #NOT_SUPPORTED} if the driver lacks the function. */
    int call(Call call, long... arguments) {
        if (arguments.length != call.arity) {
            throw new AssertionError(call.symbol + " takes " + call.arity + " arguments");
        }
        if (!has(call)) {
            return NOT_SUPPORTED;
        }
        long[] a = Arrays.copyOf(arguments, ARGUMENTS);
        try {
            return (int) DOWNCALL.invokeExact(
                    functions.get(call), a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10]);
        } catch (RuntimeException | Error e) {
            throw e;
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    /** Calls a function that needs no context. */
    void check(Call call, long... arguments) {
        int result = call(call, arguments);
        if (result != 0) {
            throw unavailable(call.symbol + " failed with " + describe(result) + "; check nvidia-smi");
        }
    }

    /** Returns what a call stores at the address it is given. Both ABIs are little-endian, so it may be an int. */
    static long out(LongConsumer call) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment value = arena.allocate(JAVA_LONG);
            call.accept(value.address());
            return value.get(JAVA_LONG, 0);
        }
    }

    static MemorySegment segment(long address, long byteSize) {
        return MemorySegment.ofAddress(address).reinterpret(byteSize);
    }

    int deviceCount() {
        return (int) out(count -> check(Call.DEVICE_COUNT, count));
    }

    /** Returns the {@code CUdevice} of an ordinal. */
    int device(int ordinal) {
        int count = deviceCount();
        if (ordinal < 0 || ordinal >= count) {
            throw new TierMemException(
                    Reason.BAD_INPUT,
                    "There is no GPU " + ordinal + "; name " + (count == 1 ? "GPU 0" : "one from 0 to " + (count - 1))
                            + ", or check CUDA_VISIBLE_DEVICES");
        }
        return (int) out(device -> check(Call.DEVICE_GET, device, ordinal));
    }

    String name(int device) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment name = arena.allocate(NAME_BYTES);
            check(Call.DEVICE_NAME, name.address(), NAME_BYTES - 1, device);
            return name.getString(0);
        }
    }

    long memory(int device) {
        return out(bytes -> check(Call.DEVICE_MEMORY, bytes, device));
    }

    String describe(int result) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment name = arena.allocate(ADDRESS);
            return call(Call.ERROR_NAME, result, name.address()) == 0
                    ? name.get(ADDRESS, 0).reinterpret(NAME_BYTES).getString(0)
                    : "CUDA error " + result;
        }
    }

    static TierMemException unavailable(String message) {
        return new TierMemException(Reason.UNAVAILABLE, message);
    }
}
