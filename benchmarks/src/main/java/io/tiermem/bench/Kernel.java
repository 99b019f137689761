package io.tiermem.bench;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.LongStream;

/** The system calls and counters that baselines and measurements need, apart from the code under test. */
final class Kernel {
    static final int MADV_DONTNEED = 4;
    static final int MADV_HUGEPAGE = 14;

    private static final int FADV_DONTNEED = 4;
    private static final int PR_SET_THP_DISABLE = 41;

    @SuppressWarnings("restricted")
    private static final MethodHandle MADVISE = Linker.nativeLinker()
            .downcallHandle(
                    Linker.nativeLinker().defaultLookup().findOrThrow("madvise"),
                    FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_INT));

    private Kernel() {}

    /** Calls a C function that takes up to five integers or pointers and returns an int. */
    @SuppressWarnings("restricted")
    static int call(String function, long... arguments) {
        Linker linker = Linker.nativeLinker();
        var type = FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG);
        long[] a = Arrays.copyOf(arguments, 5);
        try {
            return (int) linker.downcallHandle(
                            linker.defaultLookup().findOrThrow(function), type, Linker.Option.firstVariadicArg(1))
                    .invokeExact(a[0], a[1], a[2], a[3], a[4]);
        } catch (Throwable e) {
            throw new IllegalStateException("cannot call " + function, e);
        }
    }

    /** Calls madvise through a handle that is made once, for a baseline that calls it often. */
    static void madvise(long address, long length, int advice) {
        try {
            var _ = (int) MADVISE.invokeExact(address, length, advice);
        } catch (Throwable e) {
            throw new IllegalStateException("cannot call madvise", e);
        }
    }

    /** Returns how much of a file is in the page cache. */
    static long cachedBytes(Path file) throws IOException {
        try (Arena arena = Arena.ofConfined();
                FileChannel channel = FileChannel.open(file)) {
            MemorySegment mapping = channel.map(FileChannel.MapMode.READ_ONLY, 0, channel.size(), arena);
            long pageSize = call("getpagesize");
            MemorySegment pages = arena.allocate(Math.ceilDiv(channel.size(), pageSize));
            call("mincore", mapping.address(), channel.size(), pages.address());
            return pageSize
                    * LongStream.range(0, pages.byteSize())
                            .map(page -> pages.get(JAVA_BYTE, page) & 1)
                            .sum();
        }
    }

    /** Writes a file out and drops it from the page cache. */
    static void uncache(Path file) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            int fd = call("open", arena.allocateFrom(file.toString()).address(), 0);
            if (fd < 0) {
                throw new IOException("cannot open " + file);
            }
            call("fdatasync", fd);
            call("posix_fadvise", fd, 0, 0, FADV_DONTNEED);
            call("close", fd);
        }
    }

    /** Lets the drive finish with files that were just deleted, whose discards would slow the next measurement. */
    static void settle() {
        call("sync");
        LockSupport.parkNanos(TimeUnit.SECONDS.toNanos(1));
    }

    static void disableHugePages() throws IOException {
        if (call("prctl", PR_SET_THP_DISABLE, 1) != 0) {
            throw new IOException("cannot turn huge pages off for this process");
        }
    }

    /** Returns the bytes that this process has made a drive deliver. */
    static long bytesRead() throws IOException {
        return number(Path.of("/proc/self/io"), "read_bytes");
    }

    /** Returns one of the memory figures in {@code /proc/self/status}, in bytes. */
    static long memory(String key) throws IOException {
        return memory(ProcessHandle.current(), key);
    }

    static long memory(ProcessHandle process, String key) throws IOException {
        return number(Path.of("/proc/" + process.pid(), "status"), key) << 10;
    }

    private static long number(Path file, String key) throws IOException {
        return Files.readAllLines(file).stream()
                .filter(line -> line.startsWith(key + ":"))
                .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", "")))
                .findFirst()
                .orElseThrow(() -> new IOException(file + " has no " + key));
    }
}
