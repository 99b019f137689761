package io.tiermem.core.lease;

import io.tiermem.api.spi.Platform;
import io.tiermem.api.spi.Signal;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;

/** A future that waits on the platform's clock. A virtual clock moves only while somebody waits on it. */
final class DrivingFuture<T extends @Nullable Object> extends CompletableFuture<T> {
    private final Platform platform;

    DrivingFuture(Platform platform) {
        this.platform = platform;
    }

    @Override
    public <U extends @Nullable Object> CompletableFuture<U> newIncompleteFuture() {
        return new DrivingFuture<>(platform);
    }

    private void drive(long nanos) throws InterruptedException {
        if (!isDone()) {
            Signal signal = platform.newSignal();
            var _ = whenComplete((_, _) -> signal.fire());
            signal.await(nanos);
        }
    }

    /** Waits a second at a time, since a dependent stage may be waiting for another thread and not for the clock. */
    private void driveToEnd() throws InterruptedException {
        while (!isDone()) {
            drive(TimeUnit.SECONDS.toNanos(1));
        }
    }

    @Override
    public T get() throws InterruptedException, ExecutionException {
        driveToEnd();
        return super.get();
    }

    @Override
    public T get(long timeout, TimeUnit unit) throws InterruptedException, ExecutionException, TimeoutException {
        drive(unit.toNanos(timeout));
        return super.get(0, unit);
    }

    @Override
    public T join() {
        boolean interrupted = false;
        while (!isDone()) {
            try {
                driveToEnd();
            } catch (InterruptedException _) {
                interrupted = true;
            }
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
        return super.join();
    }
}
