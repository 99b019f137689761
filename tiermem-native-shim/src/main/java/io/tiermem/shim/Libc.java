package io.tiermem.shim;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Remedies;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.nio.charset.Charset;
import java.util.Arrays;
import java.util.Collections;

/**
 * The C library. Like the kernel, each call returns a negated errno when it fails, and one that a signal interrupts is
 * tried again.
 *
 * <p>On both supported ABIs every integer or pointer argument, variadic or not, travels in a 64-bit register or slot.
 * One downcall of seven longs therefore serves every function, which keeps start-up short.
 */
@SuppressWarnings("restricted")
final class Libc {
    static final int EPERM = 1;
    static final int EINTR = 4;
    static final int EBADF = 9;
    static final int EAGAIN = 11;
    static final int ENOMEM = 12;
    static final int EACCES = 13;
    static final int EINVAL = 22;
    static final int ENFILE = 23;
    static final int EMFILE = 24;
    static final int EFBIG = 27;
    static final int ENOSPC = 28;
    static final int ENOSYS = 38;
    static final int EOPNOTSUPP = 95;
    static final int EDQUOT = 122;

    static final int O_RDWR = 2;
    static final int O_CREAT = 0x40;
    static final int O_EXCL = 0x80;
    static final int O_NONBLOCK = 0x800;
    static final int O_CLOEXEC = 0x80000;
    static final int F_SETFL = 4;
    static final int FADV_RANDOM = 1;
    static final int FADV_DONTNEED = 4;
    static final int PUNCH_HOLE = 3;

    static final int PROT_NONE = 0;
    static final int PROT_READ = 1;
    static final int PROT_READ_WRITE = 3;
    static final int MAP_SHARED = 1;
    static final int MAP_FIXED = 0x10;
    static final int MAP_POPULATE = 0x8000;
    /** {@code MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE}. */
    static final int MAP_RESERVE = 0x4022;

    static final int MADV_DONTNEED = 4;
    static final int MADV_HUGEPAGE = 14;
    static final int MADV_DONTDUMP = 16;
    static final int MADV_COLLAPSE = 25;

    private static final MemoryLayout STATE = Linker.Option.captureStateLayout();
    private static final long ERRNO = STATE.byteOffset(MemoryLayout.PathElement.groupElement("errno"));
    private static final int ARGUMENTS = 7;
    /** Zeroing this much takes a few microseconds, for which the garbage collector can wait. */
    private static final long MOST_BYTES_IN_CRITICAL_CALL = 64 << 10;

    /** The functions in use. */
    enum Function {
        OPEN("open", false),
        CLOSE("close", false),
        FCNTL("fcntl", false),
        PREAD("pread", true),
        PWRITE("pwrite", true),
        PREADV("preadv", true),
        PWRITEV("pwritev", true),
        LSEEK("lseek", true),
        FSYNC("fsync", false),
        FDATASYNC("fdatasync", false),
        FSTATFS("fstatfs", false),
        FLOCK("flock", false),
        UNLINK("unlink", false),
        FTRUNCATE("ftruncate", false),
        FALLOCATE("fallocate", false),
        FADVISE("posix_fadvise", false),
        MEMFD_CREATE("memfd_create", false),
        MMAP("mmap", true),
        MUNMAP("munmap", false),
        MADVISE("madvise", false),
        MEMSET("memset", true),
        SYSCALL("syscall", true),
        STRERROR("strerror", true);

        private final String symbol;
        private final boolean returnsLong;

        Function(String symbol, boolean returnsLong) {
            this.symbol = symbol;
            this.returnsLong = returnsLong;
        }
    }

    /** Bound on first use, so that {@link #requireAccess} can run before it. */
    private static final class Bound {
        static final MethodHandle CALL = downcall();
        static final MethodHandle CRITICAL_MEMSET = Linker.nativeLinker()
                .downcallHandle(
                        Linker.nativeLinker().defaultLookup().findOrThrow(Function.MEMSET.symbol),
                        FunctionDescriptor.ofVoid(JAVA_LONG, JAVA_INT, JAVA_LONG),
                        Linker.Option.critical(false));
        static final MemorySegment[] ADDRESSES = Arrays.stream(Function.values())
                .map(function -> Linker.nativeLinker().defaultLookup().findOrThrow(function.symbol))
                .toArray(MemorySegment[]::new);
    }

    private Libc() {}

    private static MethodHandle downcall() {
        MemoryLayout[] arguments = Collections.nCopies(ARGUMENTS, JAVA_LONG).toArray(MemoryLayout[]::new);
        return Linker.nativeLinker()
                .downcallHandle(
                        FunctionDescriptor.of(JAVA_LONG, arguments),
                        Linker.Option.captureCallState("errno"),
                        Linker.Option.firstVariadicArg(1));
    }

    /** Fails, naming the flag, if the JVM refuses native calls to this module. */
    static void requireAccess() {
        try {
            var _ = MemorySegment.NULL.reinterpret(0);
        } catch (IllegalCallerException e) {
            Module module = Libc.class.getModule();
            throw new TierMemException(
                    Reason.UNAVAILABLE,
                    "The JVM denies native access; start it with --enable-native-access="
                            + (module.isNamed() ? module.getName() : "ALL-UNNAMED"),
                    e);
        }
    }

    @SuppressWarnings("EnumOrdinal")
    static long call(Function function, long... arguments) {
        long[] a = Arrays.copyOf(arguments, ARGUMENTS);
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment state = arena.allocate(STATE);
            MemorySegment address = Bound.ADDRESSES[function.ordinal()];
            while (true) {
                long raw = (long) Bound.CALL.invokeExact(address, state, a[0], a[1], a[2], a[3], a[4], a[5], a[6]);
                long result = function.returnsLong ? raw : (int) raw;
                if (result != -1) {
                    return result;
                }
                int errno = state.get(JAVA_INT, ERRNO);
                if (errno != EINTR || function == Function.CLOSE) {
                    return -errno;
                }
            }
        } catch (RuntimeException | Error e) {
            throw e;
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    /** Zeroes memory with the processor's widest stores, where {@link MemorySegment#fill} stores eight bytes at a time. */
    static void zero(long address, long byteSize) {
        if (byteSize > MOST_BYTES_IN_CRITICAL_CALL) {
            var _ = call(Function.MEMSET, address, 0, byteSize);
            return;
        }
        try {
            Bound.CRITICAL_MEMSET.invokeExact(address, 0, byteSize);
        } catch (RuntimeException | Error e) {
            throw e;
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    /** Calls a function whose first argument is a file name. */
    static int call(Function function, String name, long flags, long mode) {
        byte[] bytes = name.getBytes(Charset.forName(System.getProperty("sun.jnu.encoding", "UTF-8")));
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment text = arena.allocate(bytes.length + 1L).copyFrom(MemorySegment.ofArray(bytes));
            return (int) call(function, text.address(), flags, mode);
        }
    }

    /** Returns the system's words for a negated errno. */
    static String describe(long result) {
        return segment(call(Function.STRERROR, -result), 256).getString(0);
    }

    /** Returns the remedy for a negated errno that stands for a limit on the process, or else {@code otherwise}. */
    static String remedy(long result, String otherwise) {
        return switch ((int) -result) {
            case EMFILE -> Remedies.OPEN_FILES;
            case ENFILE -> Remedies.OPEN_FILES_ON_HOST;
            case EFBIG -> Remedies.FILE_SIZE;
            default -> otherwise;
        };
    }

    static MemorySegment segment(long address, long byteSize) {
        return MemorySegment.ofAddress(address).reinterpret(byteSize);
    }

    static MemorySegment segment(long address, long byteSize, Arena arena) {
        return MemorySegment.ofAddress(address).reinterpret(byteSize, arena, null);
    }
}
