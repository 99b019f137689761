package io.tiermem.jlama.internal;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;

/**
 * Memory that goes back to the system when its arena closes. An arena's own comes from {@code malloc}, which keeps what
 * each thread has freed; that serves only where {@code mmap} may not be called.
 */
@SuppressWarnings("restricted")
final class SystemMemory {
    private static final int ALIGNMENT = 64;
    private static final int READ_AND_WRITE = 0x3;
    private static final int PRIVATE_AND_ANONYMOUS = 0x22;
    private static final int MADV_HUGEPAGE = 14;
    private static final long MAP_FAILED = -1;

    /** It is loaded only once native access is known to be allowed. */
    private static final class Libc {
        static final MethodHandle MMAP = bind(
                "mmap", FunctionDescriptor.of(ADDRESS, ADDRESS, JAVA_LONG, JAVA_INT, JAVA_INT, JAVA_INT, JAVA_LONG));
        static final MethodHandle MADVISE = bind("madvise", FunctionDescriptor.ofVoid(ADDRESS, JAVA_LONG, JAVA_INT));
        static final MethodHandle MUNMAP = bind("munmap", FunctionDescriptor.ofVoid(ADDRESS, JAVA_LONG));

        private static MethodHandle bind(String name, FunctionDescriptor type) {
            Linker linker = Linker.nativeLinker();
            return linker.downcallHandle(linker.defaultLookup().findOrThrow(name), type);
        }
    }

    private SystemMemory() {}

    /** Returns zeros, aligned for any vector. */
    static MemorySegment allocate(Arena arena, long bytes) {
        if (SystemMemory.class.getModule().isNativeAccessEnabled() && "Linux".equals(System.getProperty("os.name"))) {
            MemorySegment start = map(bytes);
            if (start.address() != MAP_FAILED) {
                return start.reinterpret(bytes, arena, _ -> unmap(start, bytes));
            }
        }
        return arena.allocate(bytes, ALIGNMENT);
    }

    private static MemorySegment map(long bytes) {
        try {
            var start = (MemorySegment)
                    Libc.MMAP.invokeExact(MemorySegment.NULL, bytes, READ_AND_WRITE, PRIVATE_AND_ANONYMOUS, -1, 0L);
            Libc.MADVISE.invokeExact(start, bytes, MADV_HUGEPAGE); // It is only a wish, and may fail.
            return start;
        } catch (Throwable e) {
            throw new IllegalStateException("cannot call mmap", e);
        }
    }

    private static void unmap(MemorySegment start, long bytes) {
        try {
            Libc.MUNMAP.invokeExact(start, bytes);
        } catch (Throwable e) {
            throw new IllegalStateException("cannot call munmap", e);
        }
    }
}
