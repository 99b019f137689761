package io.tiermem.shim.cuda;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.tiermem.api.TierMemException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.util.Arrays;

/**
 * NVIDIA's library for GPU-direct storage. As with {@link Driver}, one downcall serves every function: a {@code
 * CUfileError_t} comes back in one register, with cuFile's own code in the lower half. Its session is never closed, as it
 * belongs to the whole process and the engine may be using it too.
 */
@SuppressWarnings("restricted")
public final class CuFile {
    /** The system property that names another library. */
    public static final String LIBRARY = "tiermem.cufile.library";
    /** Its value that turns cuFile off. */
    public static final String OFF = "none";

    static final String CHECK = "run gdscheck -p, and read cufile.log";

    private static final int ALREADY_OPEN = 5026;
    private static final int LINUX_DESCRIPTOR = 1;
    /** Room for a {@code CUfileDrvProps_t} of any version. */
    private static final int PROPERTIES_BYTES = 256;

    private static final int SUPPORTED_STORAGE_OFFSET = 24;
    private static final int CONTROL_OFFSET = 28;
    private static final int POSIX_MODE = 1 << 2;
    private static final int FEATURES_OFFSET = 32;
    private static final int PEER_TO_PEER_FEATURE = 1 << 4;
    private static final MethodHandle DOWNCALL = Linker.nativeLinker()
            .downcallHandle(FunctionDescriptor.of(JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG));

    private final String library = System.getProperty(LIBRARY, "libcufile.so.0");
    private final SymbolLookup symbols = load(library);
    private final MemorySegment register = find("cuFileHandleRegister");
    private final MemorySegment deregister = find("cuFileHandleDeregister");
    private final MemorySegment read = find("cuFileRead");

    /** Returns one line on how a GPU reads a file, or throws with why it cannot read it directly. */
    public static String check(DirectFile.Source source) {
        var _ = Driver.start();
        var cuFile = new CuFile();
        DirectFile file = source.directFile();
        if (file == null) {
            throw unusable("this file system has no direct I/O", "keep the files on a local ext4 or XFS drive");
        }
        try {
            file.register(cuFile);
        } catch (DirectFile.Refused e) {
            throw unusable("cuFile refuses a file here (" + e.getMessage() + ")", CHECK);
        }
        return "drives are read straight into HBM through " + cuFile.library;
    }

    /** Returns whether the user has chosen the ring. */
    static boolean turnedOff() {
        return OFF.equals(System.getProperty(LIBRARY));
    }

    /** Starts the library, or throws if it cannot read any drive directly. The CUDA driver must have started. */
    CuFile() {
        int opened = (int) call(find("cuFileDriverOpen"));
        if (opened != 0 && opened != ALREADY_OPEN) {
            throw unusable("cuFile does not start (" + describe(opened) + ")", CHECK);
        }
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment properties = arena.allocate(PROPERTIES_BYTES, Long.BYTES);
            var _ = call(find("cuFileDriverGetProperties"), properties.address());
            // In its compatibility mode cuFile stages through the host as the ring does, but knows no urgency.
            if (properties.get(JAVA_INT, SUPPORTED_STORAGE_OFFSET) == 0
                    && (properties.get(JAVA_INT, FEATURES_OFFSET) & PEER_TO_PEER_FEATURE) == 0) {
                throw unusable("cuFile has only its compatibility mode", "load the nvidia-fs module, and " + CHECK);
            } else if ((properties.get(JAVA_INT, CONTROL_OFFSET) & POSIX_MODE) != 0) {
                throw unusable("cuFile is set to plain POSIX reads", "check cufile.json, and " + CHECK);
            }
        }
    }

    private static SymbolLookup load(String library) {
        if (turnedOff()) {
            throw unusable("cuFile is turned off", "leave out -D" + LIBRARY + "=" + OFF + " to use it");
        }
        try {
            return SymbolLookup.libraryLookup(library, Arena.global());
        } catch (IllegalArgumentException e) {
            throw unusable(
                    "cuFile (" + library + ") cannot be loaded",
                    "install NVIDIA's GPUDirect Storage (nvidia-gds), or name the library with -D" + LIBRARY);
        }
    }

    private MemorySegment find(String symbol) {
        return symbols.find(symbol)
                .orElseThrow(() -> unusable(library + " lacks " + symbol, "install cuFile 1.0 or later"));
    }

    private static TierMemException unusable(String cause, String remedy) {
        return Driver.unavailable("GPUs read drives through a pinned ring in DRAM, as " + cause + "; " + remedy);
    }

    /** Returns the handle of an open file, or cuFile's code for why not, negated. */
    long register(int descriptor) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment handle = arena.allocate(JAVA_LONG);
            MemorySegment description = arena.allocateFrom(JAVA_LONG, LINUX_DESCRIPTOR, descriptor, 0);
            int result = (int) call(register, handle.address(), description.address());
            return result == 0 ? handle.get(JAVA_LONG, 0) : -result;
        }
    }

    void deregister(long handle) {
        var _ = call(deregister, handle);
    }

    /**
     * Reads to an offset within the allocation at a device address, whose context must be current. Returns the bytes
     * read, which may be fewer, or -1 for an error of the file system, or cuFile's own code, negated.
     */
    long read(long handle, long allocation, long offset, long fileOffset, long byteSize) {
        return call(read, handle, allocation, byteSize, fileOffset, offset);
    }

    /** Puts in words a result that is not what was asked for. */
    static String describe(long result) {
        return switch ((int) Math.abs(result)) {
            case 0 -> "it found the end of the file";
            case 1 -> "an error of the file system";
            case 5001 -> "the nvidia-fs module is not loaded";
            case 5008 -> "the file system is not supported";
            case 5009 -> "the GPU is not supported";
            default -> "cuFile error " + Math.abs(result);
        };
    }

    private static long call(MemorySegment function, long... arguments) {
        long[] a = Arrays.copyOf(arguments, 5);
        try {
            return (long) DOWNCALL.invokeExact(function, a[0], a[1], a[2], a[3], a[4]);
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }
}
