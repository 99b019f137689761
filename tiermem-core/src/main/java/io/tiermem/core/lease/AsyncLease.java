package io.tiermem.core.lease;

import io.tiermem.api.Lease;
import io.tiermem.api.spi.Platform;
import io.tiermem.core.lease.OpenLeases.Origin;
import io.tiermem.core.page.Account;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.page.Request;
import io.tiermem.core.sync.Monitor;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Joins a request to a future, so that whichever ends first ends the other and no pin is left without an owner. */
final class AsyncLease {
    private AsyncLease() {}

    static CompletableFuture<Lease> start(
            Platform platform, Leases leases, Account account, @Nullable Account holder, List<PageRange> ranges) {
        CompletableFuture<Lease> future =
                platform.emulated() ? new DrivingFuture<>(platform) : new CompletableFuture<>();
        Origin origin = leases.open.origin(holder);
        Supplier<Lease> grant = () -> leases.grant(holder, origin, ranges, null);
        Guards.enter(ranges);
        if (leases.tryPin(account, ranges)) {
            future.complete(grant.get());
            return future;
        }
        Request request;
        try {
            request = leases.request(
                    account,
                    ranges,
                    ended -> Monitor.afterUnlock(() -> platform.after(0, () -> deliver(grant, ranges, ended, future))));
        } catch (RuntimeException e) {
            Guards.exit(ranges);
            throw e;
        }
        long timeout = leases.timeoutNanos;
        Runnable callOff = platform.after(timeout, () -> leases.timeOut(request, timeout));
        var _ = future.whenComplete((_, _) -> {
            callOff.run();
            leases.cancel(request, CancellationException::new);
        });
        return future;
    }

    private static void deliver(
            Supplier<Lease> grant, List<PageRange> ranges, Request request, CompletableFuture<Lease> future) {
        RuntimeException failure = request.failure();
        if (failure != null) {
            Guards.exit(ranges);
            future.completeExceptionally(failure);
            return;
        }
        Lease lease = grant.get();
        if (!future.complete(lease)) {
            lease.close();
        }
    }
}
