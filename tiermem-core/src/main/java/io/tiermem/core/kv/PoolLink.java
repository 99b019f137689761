package io.tiermem.core.kv;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.extension.BlockKey;
import io.tiermem.api.extension.Pool;
import io.tiermem.core.kv.Loads.Load;
import io.tiermem.core.page.Access;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Objects;
import java.util.SequencedMap;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;
import java.util.function.IntConsumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A cache's use of its pool. After a failure or a missed deadline the pool is down: requests leave it alone, and a probe
 * in the background brings it up again, after a rest that doubles while the trouble goes on. Blocks that wait to be
 * published hold no memory, and are forgotten if they are evicted first. Methods need the lock unless they wait.
 */
final class PoolLink implements Source {

    private static final long WINDOW_BYTES = 32 << 20;
    private static final int CHECKS = 2;
    private static final List<BlockKey> PROBE = List.of(new BlockKey(0, 0, 0, 0, 0));

    private final Parts parts;
    private final Pool pool;
    private final @Nullable Duration lifetime;
    private final int window;

    /** The blocks to publish, each with its number in the order of offers. */
    private final SequencedMap<Frame, Long> queue = new LinkedHashMap<>();

    private final TreeMap<Long, Frame> writing = new TreeMap<>();
    private final TreeSet<Long> checking = new TreeSet<>();
    private long offers;
    private boolean up;
    private boolean probing;
    private boolean closed;
    private final Backoff rest = new Backoff(Duration.ofMillis(50), Duration.ofSeconds(5));
    private Runnable stopResting = () -> {};

    /** How often it has come up. A pool that was down may have lost everything. */
    private int connection;

    PoolLink(Parts parts, Pool pool, @Nullable Duration lifetime) {
        this.parts = parts;
        this.pool = pool;
        this.lifetime = lifetime;
        window = Math.clamp(WINDOW_BYTES / parts.keys.blockBytes(), 2, 256);
    }

    /** Waits up to the deadline for the first probe, so that no request pays for a pool that is dead from the start. */
    void connect() {
        parts.monitor.run(this::probe);
        if (!parts.await(() -> !probing, parts.deadlineNanos)) {
            parts.monitor.run(() -> parts.counters.error("cannot reach its pool", pool + " does not answer"));
        }
    }

    private void probe() {
        probing = true;
        call(() -> pool.lookup(PROBE), (_, failure) -> {
            probing = false;
            up = !closed;
            connection++;
            if (failure != null) {
                down(failure);
            }
        });
    }

    private void down(Object why) {
        if (!closed) {
            parts.counters.error("cannot reach its pool", why);
        }
        if (up) {
            up = false;
            stopResting = parts.platform.after(
                    rest.nextNanos(),
                    () -> parts.monitor.run(() -> {
                        if (!closed) {
                            probe();
                        }
                    }));
        }
    }

    /** Calls the pool outside the lock, and takes its answer under it. */
    private <T> void call(Supplier<CompletableFuture<T>> call, BiConsumer<@Nullable T, @Nullable Throwable> answer) {
        parts.soon(() -> {
            var _ = call.get()
                    .whenComplete(
                            (result, failure) -> parts.monitor.run(() -> answer.accept(result, Parts.cause(failure))));
        });
    }

    boolean up() {
        return up;
    }

    @Override
    public boolean stuck() {
        return !up;
    }

    @Override
    public void late() {
        down(pool + " did not answer in time");
    }

    void punctual() {
        if (up) {
            rest.reset();
        }
    }

    void lookup(List<BlockKey> chain, IntConsumer answer) {
        call(() -> pool.lookup(chain), (count, failure) -> {
            if (failure != null) {
                down(failure);
            }
            answer.accept(count == null ? 0 : count);
        });
    }

    @Override
    public int window() {
        return window;
    }

    @Override
    public void read(List<Load> run, BiConsumer<Load, Boolean> ending) {
        Load load = run.getFirst();
        if (!up) {
            parts.soon(() -> parts.monitor.run(() -> ending.accept(load, false)));
            return;
        }
        parts.transfer(
                List.of(load.frame),
                Access.OVERWRITE,
                parts::soon,
                bytes -> pool.read(load.key, bytes.getFirst().asSlice(0, parts.keys.blockBytes())),
                (arrived, failure) -> {
                    if (failure != null) {
                        down(failure);
                    }
                    parts.counters.poolReads += arrived ? 1 : 0;
                    load.frame.pooledOn = connection;
                    ending.accept(load, arrived);
                });
    }

    /** Queues a block's write. The end of a chain that is longer than the pool would evict its start. */
    void offer(Frame frame) {
        if (frame.pooledOn != connection && frame.depth < pool.longestChain()) {
            queue.putIfAbsent(frame, offers++);
        }
    }

    /**
     * Publishes a prefix again from the first block that the pool has lost. A pool does not see the hits in this process,
     * so it evicts the most popular blocks like any others. While a few such checks are under way, more are skipped.
     */
    void restore(List<Frame> prefix) {
        if (!up || checking.size() >= CHECKS) {
            return;
        }
        List<BlockKey> chain = prefix.stream()
                .takeWhile(frame -> frame.key != null && frame.pooledOn == connection && !writing.containsValue(frame))
                .map(frame -> Objects.requireNonNull(frame.key))
                .toList();
        if (chain.isEmpty()) {
            return;
        }
        long number = offers++;
        checking.add(number);
        lookup(chain, count -> {
            checking.remove(number);
            for (BlockKey key : chain.subList(count, chain.size())) {
                Frame frame = parts.memory.get(key);
                if (frame != null && !writing.containsValue(frame)) {
                    frame.pooledOn = -1;
                    offer(frame);
                }
            }
        });
    }

    void withdraw(Frame frame) {
        queue.remove(frame);
    }

    /** Writes pin their frames until a paused server's timeout, so they get a small part of the memory. */
    void step() {
        while (up && !queue.isEmpty() && writing.size() < Math.clamp(parts.memory.frames.capacity / 8, 1, window)) {
            var next = queue.pollFirstEntry();
            Frame frame = next.getKey();
            long number = next.getValue();
            BlockKey key = Objects.requireNonNull(frame.key);
            frame.pooledOn = connection;
            writing.put(number, frame);
            parts.transfer(
                    List.of(frame),
                    Access.READ,
                    parts::soon,
                    bytes -> pool.write(key, bytes.getFirst().asSlice(0, parts.keys.blockBytes()), lifetime),
                    (stored, failure) -> {
                        writing.remove(number);
                        parts.counters.poolWrites += stored ? 1 : 0;
                        frame.pooledOn = stored ? frame.pooledOn : -1;
                        if (failure != null) {
                            down(failure);
                        }
                    });
        }
    }

    private boolean writtenBefore(long number) {
        return writing.isEmpty() || writing.firstKey() >= number;
    }

    /** Waits until what was offered so far is published, or the pool is down or stands still for a deadline. */
    void flush() {
        long begun = parts.monitor.get(() -> offers);
        boolean checked = parts.await(() -> !up || checking.lower(begun) == null, parts.deadlineNanos);
        long end = parts.monitor.get(() -> offers);
        boolean done = checked
                && parts.awaitProgress(
                        () -> !up
                                || (writtenBefore(end)
                                        && (queue.isEmpty()
                                                || queue.firstEntry().getValue() >= end)),
                        () -> parts.counters.poolWrites,
                        parts.deadlineNanos);
        if (!done) {
            parts.monitor.run(this::late);
        }
    }

    /** Waits for the writes in flight, and then until the pool has deleted a tenant's blocks. */
    void delete(long tenant) {
        long timeout = parts.host.timeoutNanos();
        long end = parts.monitor.get(() -> offers);
        List<@Nullable Throwable> answer = new ArrayList<>();
        if (parts.await(() -> writtenBefore(end), timeout)) {
            call(() -> pool.delete(tenant), (_, failure) -> answer.add(failure));
        }
        boolean answered = parts.await(() -> !answer.isEmpty(), timeout);
        Throwable failure = answered ? answer.getFirst() : null;
        if (!answered || failure != null) {
            throw new TierMemException(
                    answered ? Reason.IO : Reason.TIMEOUT,
                    pool + " did not confirm the deletion"
                            + (failure == null ? " in time" : " (" + failure.getMessage() + ")")
                            + "; delete again once it is back");
        }
    }

    void close() {
        parts.monitor.run(() -> {
            closed = true;
            up = false;
            stopResting.run();
        });
        pool.close();
    }
}
