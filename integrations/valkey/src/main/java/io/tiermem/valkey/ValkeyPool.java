package io.tiermem.valkey;

import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.extension.BlockKey;
import io.tiermem.api.extension.Pool;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * A pool on Valkey or Redis. A call waits in its lane, starts on the pool's one thread, and ends on whichever thread
 * brings its last reply, its deadline or the close. Each kind has its own lane, so that a lookup does not queue behind
 * writes, and the lanes' widths bound what Lettuce and the servers have to buffer.
 */
final class ValkeyPool implements Pool {
    private static final long READ_BYTES_IN_FLIGHT = 8 << 20;
    private static final long WRITE_BYTES_IN_FLIGHT = 4 << 20;
    private static final int MOST_BLOCKS_IN_FLIGHT = 256;
    private static final int LOOKUPS_IN_FLIGHT = 32;
    private static final Duration LEAST_DEADLINE = Duration.ofSeconds(10);
    private static final Duration DELETION_DEADLINE = Duration.ofMinutes(10);

    private final Address address;
    private final Format format;
    private final Duration deadline;
    private final Connector connector;
    private final Overflow overflow;
    private final ScheduledThreadPoolExecutor thread;
    private final Lane<Call<?>> lookups = new Lane<>(LOOKUPS_IN_FLIGHT);
    private final Lane<Call<?>> deletions = new Lane<>(1);
    private final Lane<Call<?>> reads;
    private final Lane<Call<?>> writes;

    ValkeyPool(Address address, Format format) {
        this(address, format, deadline(address));
    }

    ValkeyPool(Address address, Format format, Duration deadline) {
        this.address = address;
        this.format = format;
        this.deadline = deadline;
        reads = new Lane<>(Math.clamp(READ_BYTES_IN_FLIGHT / format.blockBytes(), 2, MOST_BLOCKS_IN_FLIGHT));
        writes = new Lane<>(Math.clamp(WRITE_BYTES_IN_FLIGHT / format.blockBytes(), 2, MOST_BLOCKS_IN_FLIGHT));
        thread = new ScheduledThreadPoolExecutor(
                1, Thread.ofPlatform().name("tiermem-valkey").daemon().factory());
        thread.setRemoveOnCancelPolicy(true);
        overflow = new Overflow(address);
        connector = new Connector(address);
    }

    /** Returns how long a call may take on servers that are slow but never silent. */
    static Duration deadline(Address address) {
        return LEAST_DEADLINE.plus(address.timeout());
    }

    @Override
    public CompletableFuture<Integer> lookup(List<BlockKey> chain) {
        return new Call<>(lookups, null, new Lookup(format, List.copyOf(chain))::start).submit(deadline);
    }

    @Override
    public CompletableFuture<Boolean> read(BlockKey key, MemorySegment into) {
        var loan = new Loan(into);
        return new Call<>(reads, loan, new BlockRead(format, key, loan)::start).submit(deadline);
    }

    @Override
    public CompletableFuture<Boolean> write(BlockKey key, MemorySegment from, @Nullable Duration lifetime) {
        var loan = new Loan(from);
        var write = new BlockWrite(format, key, loan, address.lifetime(lifetime), overflow);
        return new Call<>(writes, loan, write::start).submit(deadline);
    }

    @Override
    public CompletableFuture<Void> delete(long tenant) {
        return new Call<>(deletions, null, new Deletion(tenant)::start).submit(DELETION_DEADLINE);
    }

    @Override
    public void close() {
        thread.shutdownNow();
        for (Lane<Call<?>> lane : List.of(lookups, reads, writes, deletions)) {
            lane.all().forEach(Call::closed);
        }
        connector.close();
    }

    @Override
    public String toString() {
        return address.toString();
    }

    private void advance(Lane<Call<?>> lane) {
        try {
            for (Call<?> call = lane.next(); call != null; call = lane.next()) {
                thread.execute(call::start);
            }
        } catch (RejectedExecutionException _) {
            // It is closing, which fails every call in a lane.
        }
    }

    private final class Call<T> {
        private final Lane<Call<?>> lane;
        private final @Nullable Loan loan;
        private final Function<Servers, CompletableFuture<T>> work;
        private final CompletableFuture<T> outcome = new CompletableFuture<>();
        private final CompletableFuture<T> result = new CompletableFuture<>();

        Call(Lane<Call<?>> lane, @Nullable Loan loan, Function<Servers, CompletableFuture<T>> work) {
            this.lane = lane;
            this.loan = loan;
            this.work = work;
        }

        CompletableFuture<T> submit(Duration limit) {
            var _ = outcome.whenComplete(this::finish);
            if (!lane.offer(this)) {
                fail(Reason.NO_CAPACITY, "has " + Lane.MOST_WAITING + " calls waiting; give it faster links");
                return result;
            }
            try {
                Future<?> timer = thread.schedule(
                        () -> fail(Reason.TIMEOUT, "took over " + limit.toMillis() + " ms; check its load and links"),
                        limit.toNanos(),
                        TimeUnit.NANOSECONDS);
                var _ = outcome.whenComplete((_, _) -> timer.cancel(false));
                advance(lane);
            } catch (RejectedExecutionException _) {
                closed();
            }
            return result;
        }

        void start() {
            var _ = connector.servers().thenCompose(this::run).whenComplete((value, failure) -> {
                if (failure == null) {
                    outcome.complete(value);
                } else {
                    outcome.completeExceptionally(failure);
                }
            });
        }

        void closed() {
            fail(Reason.UNAVAILABLE, "is closed; open it again");
        }

        private CompletableFuture<T> run(Servers servers) {
            if (outcome.isDone()) {
                return outcome;
            }
            return work.apply(servers).whenComplete((_, failure) -> {
                if (failure != null && Failures.isFromReplica(failure)) {
                    connector.refusedBy(servers);
                }
            });
        }

        private void fail(Reason reason, String problem) {
            outcome.completeExceptionally(Failures.of(reason, address, problem));
        }

        private void finish(T value, @Nullable Throwable failure) {
            if (loan != null) {
                loan.end();
            }
            lane.remove(this);
            if (failure == null) {
                result.complete(value);
            } else {
                result.completeExceptionally(Failures.explain(address, failure));
            }
            advance(lane);
        }
    }
}
