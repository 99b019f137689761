package io.tiermem.core.transfer;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * One piece of slow work.
 *
 * @param threads where the work starts; on an emulated machine it also charges the time
 * @param work runs without any lock
 * @param ending runs exactly once, under the lock of the queue's owner, whatever the work throws
 */
public record Transfer<R>(Executor threads, Supplier<CompletableFuture<R>> work, Ending<R> ending) {
    /** Applies a transfer's outcome, which is either a result or a failure. */
    public interface Ending<R> {
        void accept(@Nullable R result, @Nullable TierMemException failure);
    }

    /** Returns a transfer whose work blocks its thread, and has no result. */
    public static Transfer<Boolean> blocking(
            Executor threads, Runnable work, Consumer<@Nullable TierMemException> ending) {
        return new Transfer<>(
                threads,
                () -> {
                    work.run();
                    return CompletableFuture.completedFuture(true);
                },
                (_, failure) -> ending.accept(failure));
    }

    /** Turns whatever a transfer's work has thrown into the exception that users see. */
    public static TierMemException explain(Throwable thrown) {
        Throwable cause =
                thrown instanceof CompletionException && thrown.getCause() != null ? thrown.getCause() : thrown;
        return cause instanceof TierMemException known
                ? known
                : new TierMemException(Reason.IO, "A transfer failed: " + cause, cause);
    }
}
