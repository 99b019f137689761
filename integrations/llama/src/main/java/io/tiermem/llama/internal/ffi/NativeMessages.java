package io.tiermem.llama.internal.ffi;

import io.tiermem.api.Sizes;
import io.tiermem.api.TierMemException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Hears libllama's log, its failed assertions and its uncaught C++ exceptions.
 *
 * <p>llama.cpp checks a model's shapes with assertions, and a failed one aborts the process once its callback returns.
 * So the calls that make those checks run on a thread of their own, where the callback reports the failure and never
 * returns. That thread and what it had allocated are lost, but the JVM lives. The same goes for the
 * tokenizer, which throws through its C interface.
 */
public final class NativeMessages {
    private static final Logger LOG = LoggerFactory.getLogger("io.tiermem.llama");
    private static final int ERROR_LEVEL = 4;
    private static final long STACK_BYTES = 16 << 20;
    private static final String SET_TERMINATE = "_ZSt13set_terminatePFvvE";

    private static final class Guarded extends Thread {
        final Runnable onFailure;
        final Consumer<String> onLog;
        final List<String> errors = new ArrayList<>();

        Guarded(Runnable work, Runnable onFailure, Consumer<String> onLog, long stackBytes) {
            super(null, work, "tiermem-llama-guarded", stackBytes);
            this.onFailure = onFailure;
            this.onLog = onLog;
            setDaemon(true);
        }

        String reason() {
            String reason = errors.isEmpty() ? "it gave no reason" : errors.getFirst();
            return reason.replaceFirst("^\\w+: ", "").replaceAll("\\s+", " ");
        }

        /** Reports a failure to the caller, and never returns. */
        void abandon(String reason) {
            errors.addFirst(reason);
            onFailure.run();
            while (true) {
                LockSupport.park();
            }
        }
    }

    /** The handler of uncaught C++ exceptions that the process had before, which still serves other threads. */
    private volatile long earlierTerminate;

    NativeMessages(Libllama library) {
        library.call("llama_log_set", Native.upcall(NativeMessages::log, Arena.global()), 0);
        library.call("ggml_set_abort_callback", Native.upcall(NativeMessages::aborting, Arena.global()));
        earlierTerminate = library.call(SET_TERMINATE, Native.upcall((_, _) -> terminating(), Arena.global()));
    }

    private boolean terminating() {
        if (Thread.currentThread() instanceof Guarded thread) {
            thread.abandon("it threw a C++ exception");
        } else if (earlierTerminate != 0) {
            Native.call(MemorySegment.ofAddress(earlierTerminate));
        }
        return true;
    }

    private static boolean log(long level, long text) {
        String line = Native.string(text).strip();
        LOG.debug("{}", line);
        if (Thread.currentThread() instanceof Guarded thread) {
            thread.onLog.accept(line);
            if ((int) level == ERROR_LEVEL) {
                thread.errors.add(line);
            }
        }
        return true;
    }

    private static boolean aborting(long text, long unused) {
        String message = Native.string(text).replaceFirst("^\\S*/", "");
        if (Thread.currentThread() instanceof Guarded thread) {
            thread.abandon(message);
        }
        LOG.error("llama.cpp aborts the process: {}", message);
        return true;
    }

    /**
     * Runs a call that makes something, and returns its pointer.
     *
     * @param onLog hears each line that the call logs, and must not throw
     * @param refusal turns llama.cpp's reason into the exception for a null pointer or a failed assertion
     */
    public long make(LongSupplier call, Consumer<String> onLog, Function<String, TierMemException> refusal) {
        return guard(() -> Optional.of(call.getAsLong()).filter(pointer -> pointer != 0), 0, onLog, refusal);
    }

    /**
     * Runs a call that may fail an assertion or throw, and returns its result.
     *
     * @param extraStack the bytes of stack that it may need beyond the usual; only those that it uses take memory
     */
    public <T> T run(Supplier<T> call, long extraStack, Function<String, TierMemException> refusal) {
        return guard(() -> Optional.of(call.get()), extraStack, _ -> {}, refusal);
    }

    private static <T> T guard(
            Supplier<Optional<T>> call,
            long extraStack,
            Consumer<String> onLog,
            Function<String, TierMemException> refusal) {
        var result = new CompletableFuture<Optional<T>>();
        var thread = new Guarded(
                () -> result.completeAsync(call, Runnable::run),
                () -> result.complete(Optional.empty()),
                onLog,
                STACK_BYTES + extraStack);
        try {
            thread.start();
        } catch (OutOfMemoryError _) {
            throw refusal.apply("there is no memory for a stack of " + Sizes.format(STACK_BYTES + extraStack));
        }
        try {
            return result.join().orElseThrow(() -> refusal.apply(thread.reason()));
        } catch (CompletionException e) {
            throw Native.unchecked(Objects.requireNonNull(e.getCause()));
        }
    }
}
