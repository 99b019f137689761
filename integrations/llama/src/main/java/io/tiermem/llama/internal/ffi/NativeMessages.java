package io.tiermem.llama.internal.ffi;

import io.tiermem.api.TierMemException;
import java.lang.foreign.Arena;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.LongSupplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Hears libllama's log and its failed assertions.
 *
 * <p>llama.cpp checks a model's shapes with assertions, and a failed one aborts the process once its callback returns.
 * So the calls that make those checks run on a thread of their own, where the callback reports the failure and never
 * returns. That thread and what it had allocated are lost, but the JVM lives.
 */
public final class NativeMessages {
    private static final Logger LOG = LoggerFactory.getLogger("io.tiermem.llama");
    private static final int ERROR_LEVEL = 4;
    private static final long STACK_BYTES = 16 << 20;

    private static final class Guarded extends Thread {
        final CompletableFuture<Long> result;
        final Consumer<String> onLog;
        final List<String> errors = new ArrayList<>();

        Guarded(Runnable work, CompletableFuture<Long> result, Consumer<String> onLog) {
            super(null, work, "tiermem-llama-setup", STACK_BYTES);
            this.result = result;
            this.onLog = onLog;
            setDaemon(true);
        }
    }

    NativeMessages(Libllama library) {
        library.call("llama_log_set", Native.upcall(NativeMessages::log, Arena.global()), 0);
        library.call("ggml_set_abort_callback", Native.upcall(NativeMessages::aborting, Arena.global()));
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
            thread.errors.addFirst(message);
            thread.result.complete(0L);
            while (true) {
                LockSupport.park();
            }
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
        var result = new CompletableFuture<Long>();
        var thread = new Guarded(() -> result.completeAsync(call::getAsLong, Runnable::run), result, onLog);
        thread.start();
        long pointer;
        try {
            pointer = result.join();
        } catch (CompletionException e) {
            throw Native.unchecked(Objects.requireNonNull(e.getCause()));
        }
        if (pointer == 0) {
            String reason = thread.errors.isEmpty() ? "it gave no reason" : thread.errors.getFirst();
            throw refusal.apply(reason.replaceFirst("^\\w+: ", "").replaceAll("\\s+", " "));
        }
        return pointer;
    }
}
