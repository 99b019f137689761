package io.tiermem.llama.internal.ffi;

import static java.lang.foreign.ValueLayout.JAVA_BOOLEAN;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.util.Arrays;
import java.util.Collections;

/**
 * Raw calls and raw memory. On the 64-bit Linux ABIs every integer, bool and pointer is passed as one word, and a callee
 * ignores words that it does not expect, so one handle serves all functions that take only those.
 */
@SuppressWarnings("restricted")
public final class Native {
    /** All of memory, to read and write at absolute addresses. */
    public static final MemorySegment MEMORY = MemorySegment.NULL.reinterpret(Long.MAX_VALUE);

    private static final int WORDS = 7;
    private static final Linker LINKER = Linker.nativeLinker();
    private static final MethodHandle CALL = LINKER.downcallHandle(FunctionDescriptor.of(
            JAVA_LONG, Collections.nCopies(WORDS, JAVA_LONG).toArray(MemoryLayout[]::new)));

    /** A function that C calls. It must not throw, since that ends the JVM. Narrow its arguments to their C types. */
    public interface Callback {
        boolean call(long first, long second);
    }

    private Native() {}

    /** Calls a function of words. Narrow its result to the C type, as the rest of the word is undefined. */
    static long call(MemorySegment function, long... arguments) {
        long[] words = Arrays.copyOf(arguments, WORDS);
        try {
            return (long)
                    CALL.invokeExact(function, words[0], words[1], words[2], words[3], words[4], words[5], words[6]);
        } catch (Throwable e) {
            throw unchecked(e);
        }
    }

    /** Calls a function that takes or returns a struct or a float. */
    static Object call(MemorySegment function, FunctionDescriptor type, Object... arguments) {
        try {
            return LINKER.downcallHandle(function, type).invokeWithArguments(arguments);
        } catch (Throwable e) {
            throw unchecked(e);
        }
    }

    /** Returns a C function pointer that lives as long as the arena. */
    public static long upcall(Callback callback, Arena arena) {
        var type = FunctionDescriptor.of(JAVA_BOOLEAN, JAVA_LONG, JAVA_LONG);
        try {
            MethodHandle call = MethodHandles.lookup().findVirtual(Callback.class, "call", type.toMethodType());
            return LINKER.upcallStub(call.bindTo(callback), type, arena).address();
        } catch (ReflectiveOperationException e) {
            throw unchecked(e);
        }
    }

    /** Returns the C string at an address, or an empty one for a null pointer. */
    public static String string(long address) {
        return address == 0 ? "" : MEMORY.getString(address);
    }

    public static RuntimeException unchecked(Throwable failure) {
        if (failure instanceof Error error) {
            throw error;
        }
        return failure instanceof RuntimeException e ? e : new IllegalStateException(failure);
    }
}
