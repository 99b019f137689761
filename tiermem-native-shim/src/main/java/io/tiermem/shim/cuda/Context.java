package io.tiermem.shim.cuda;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntSupplier;
import java.util.function.Supplier;

/**
 * The primary context of one GPU, which the engine's own CUDA code shares. It is current only around the runtime's
 * calls, so a thread keeps the context that it had, and likewise its stream capture mode.
 */
final class Context {
    /** The results after which a context never works again: a kernel's fault, a hardware error, or a shutdown. */
    private static final Set<Integer> FATAL =
            Set.of(4, 214, 220, 226, 700, 702, 709, 710, 714, 715, 716, 717, 718, 719, 721);

    private static final int RELAXED = 2;
    /** The handles of the contexts that are kept until the process ends. */
    private static final Set<Long> KEPT = ConcurrentHashMap.newKeySet();

    final Driver driver;
    final int ordinal;
    final int device;

    private final long handle;
    private final AtomicInteger users = new AtomicInteger(1);
    private volatile int fatal;

    Context(Driver driver, int ordinal) {
        this.driver = driver;
        this.ordinal = ordinal;
        device = driver.device(ordinal);
        handle = get(Call.CONTEXT_RETAIN, device);
    }

    void retain() {
        users.incrementAndGet();
    }

    void release() {
        if (users.decrementAndGet() == 0) {
            driver.call(Call.CONTEXT_RELEASE, device);
        }
    }

    /** Keeps the driver's context until the process ends, as its last release frees all that a library has in it. */
    void keepForGood() {
        if (KEPT.add(handle)) {
            retain();
        }
    }

    boolean lost() {
        return fatal != 0;
    }

    /** Does some work with the context current, or throws if it is lost. */
    <T> T with(Supplier<T> work) {
        if (lost()) {
            throw failure(Call.CONTEXT_PUSH, fatal);
        }
        return relaxed(() -> {
            check(Call.CONTEXT_PUSH, handle);
            try {
                return work.get();
            } finally {
                pop();
            }
        });
    }

    void run(Runnable work) {
        var _ = with(() -> {
            work.run();
            return true;
        });
    }

    /** Makes one call that frees something, even if the context is lost, and returns its result. */
    int free(Call call, long... arguments) {
        return evenIfLost(() -> call(call, arguments));
    }

    /** Does some work with the context current, or without if it is lost. */
    int evenIfLost(IntSupplier work) {
        return relaxed(() -> {
            boolean pushed = call(Call.CONTEXT_PUSH, handle) == 0;
            try {
                return work.getAsInt();
            } finally {
                if (pushed) {
                    pop();
                }
            }
        });
    }

    /** In the default mode, a call that allocates or waits breaks a graph capture on any other thread. */
    private <T> T relaxed(Supplier<T> work) {
        return onOneThread(() -> {
            int before = exchangeCaptureMode(RELAXED);
            try {
                return work.get();
            } finally {
                if (before != RELAXED) {
                    var _ = exchangeCaptureMode(before);
                }
            }
        });
    }

    /** Returns the thread's previous mode, or the given one if the call fails. */
    private int exchangeCaptureMode(int mode) {
        return (int) Driver.out(address -> {
            Driver.segment(address, Integer.BYTES).set(JAVA_INT, 0, mode);
            driver.call(Call.CAPTURE_MODE, address);
        });
    }

    private void pop() {
        var _ = Driver.out(popped -> driver.call(Call.CONTEXT_POP, popped));
    }

    /** A context belongs to an OS thread, which a virtual thread may leave at any time. */
    static <T> T onOneThread(Supplier<T> work) {
        if (!Thread.currentThread().isVirtual()) {
            return work.get();
        }
        try {
            return CompletableFuture.supplyAsync(
                            work, task -> threads().newThread(task).start())
                    .join();
        } catch (CompletionException e) {
            throw e.getCause() instanceof RuntimeException cause ? cause : e;
        }
    }

    static ThreadFactory threads() {
        return Thread.ofPlatform().daemon().name("tiermem-cuda").factory();
    }

    int call(Call call, long... arguments) {
        return note(driver.call(call, arguments));
    }

    /** Notes whether a call's result means that the context is lost, and returns it. */
    int note(int result) {
        if (result != 0 && FATAL.contains(result)) {
            fatal = result;
        }
        return result;
    }

    void check(Call call, long... arguments) {
        int result = call(call, arguments);
        if (result != 0) {
            throw failure(call, result);
        }
    }

    /** Calls a function that stores its answer through its first argument, given the others. */
    long get(Call call, long... others) {
        long[] arguments = new long[others.length + 1];
        System.arraycopy(others, 0, arguments, 1, others.length);
        return Driver.out(answer -> {
            arguments[0] = answer;
            check(call, arguments);
        });
    }

    TierMemException failure(Call call, int result) {
        if (lost()) {
            return Driver.unavailable(this + " is lost after " + driver.describe(fatal)
                    + "; restart the process, and look for a kernel that faults or for Xid errors in dmesg");
        } else if (result == Driver.OUT_OF_MEMORY) {
            return new TierMemException(
                    Reason.NO_CAPACITY,
                    call == Call.ADDRESS_RESERVE
                            ? this + " has no addresses left for a region; ask for less, or check ulimit -v"
                            : this + " is out of memory; lower the HBM budget, or free what nvidia-smi shows on it");
        }
        return new TierMemException(
                call == Call.CONTEXT_RETAIN ? Reason.UNAVAILABLE : Reason.IO,
                call.symbol + " failed on " + this + " with " + driver.describe(result) + "; check nvidia-smi");
    }

    @Override
    public String toString() {
        return "GPU " + ordinal;
    }
}
