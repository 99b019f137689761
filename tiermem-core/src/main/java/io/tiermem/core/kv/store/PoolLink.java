package io.tiermem.core.kv.store;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.extension.BlockKey;
import io.tiermem.api.extension.Pool;
import io.tiermem.core.kv.memory.BlockLoad;
import io.tiermem.core.kv.memory.Counters;
import io.tiermem.core.kv.memory.Counters.Count;
import io.tiermem.core.kv.memory.Frame;
import io.tiermem.core.kv.memory.FrameBytes;
import io.tiermem.core.kv.memory.Memory;
import io.tiermem.core.kv.memory.Source;
import io.tiermem.core.kv.memory.Waits;
import io.tiermem.core.page.Access;
import io.tiermem.core.sync.Alarm;
import io.tiermem.core.sync.Monitor;
import io.tiermem.core.transfer.Transfer;
import io.tiermem.core.transfer.TransferQueue;
import io.tiermem.core.transfer.Urgency;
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
 * A cache's use of its pool. After a failure or a missed deadline the pool is down: requests leave it alone, and a
 * probe in the background brings it up again, after a rest that doubles while the trouble goes on. Blocks that wait to
 * be published hold no memory, and are forgotten if they are evicted first. Methods need the lock unless they wait.
 */
public final class PoolLink implements Source, Sink {

    private static final long WINDOW_BYTES = 32 << 20;
    private static final int CHECKS = 2;
    private static final List<BlockKey> PROBE = List.of(new BlockKey(0, 0, 0, 0, 0));

    private final Monitor monitor;
    private final Waits waits;
    private final Memory memory;
    private final FrameBytes frameBytes;
    private final Counters counters;
    private final long blockBytes;
    private final Pool pool;
    private final @Nullable Duration lifetime;
    private final int window;

    /** Only reads queue here. It has no limit of slots, since {@link #window} limits what is in flight. */
    private final TransferQueue<BlockLoad> transfers;

    /** The blocks to publish, each with its number in the order of offers. */
    private final SequencedMap<Frame, Long> queue = new LinkedHashMap<>();

    private final TreeMap<Long, Frame> writing = new TreeMap<>();
    private final TreeSet<Long> checking = new TreeSet<>();
    private long offers;
    private boolean up;
    private boolean probing;
    private boolean closed;
    private final Backoff rest = new Backoff(Duration.ofMillis(50), Duration.ofSeconds(5));
    private final Alarm nextProbe;

    /** How often it has come up. A pool that was down may have lost everything. */
    private int connection;

    @SuppressWarnings("NullAway") // The alarm and the listener run only after the constructor.
    public PoolLink(
            Monitor monitor,
            Waits waits,
            Memory memory,
            FrameBytes frameBytes,
            Counters counters,
            Pool pool,
            long blockBytes,
            @Nullable Duration lifetime) {
        this.monitor = monitor;
        this.waits = waits;
        this.memory = memory;
        this.frameBytes = frameBytes;
        this.counters = counters;
        this.pool = pool;
        this.blockBytes = blockBytes;
        this.lifetime = lifetime;
        window = Math.clamp(WINDOW_BYTES / blockBytes, 2, 256);
        transfers = new TransferQueue<>(monitor, Integer.MAX_VALUE);
        nextProbe = monitor.alarm(this::probe);
        memory.onRemoval((_, frame) -> queue.remove(frame));
    }

    /** Waits up to the deadline for the first probe, so that no request pays for a pool that is dead from the start. */
    public void connect() {
        monitor.run(this::probe);
        if (!waits.await(() -> !probing, waits.deadlineNanos)) {
            monitor.run(() -> counters.error("cannot reach its pool", pool + " does not answer"));
        }
    }

    private void probe() {
        probing = true;
        call(() -> pool.lookup(PROBE), (_, failure) -> {
            probing = false;
            up = !closed;
            connection++;
            if (failure != null) {
                down(failure.getMessage());
            }
        });
    }

    private void down(@Nullable String why) {
        if (!closed) {
            counters.error("cannot reach its pool", why);
        }
        if (up) {
            up = false;
            nextProbe.set(rest.nextNanos());
        }
    }

    /** Calls the pool outside the lock, and takes its answer under it. */
    private <T> void call(Supplier<CompletableFuture<T>> call, Transfer.Ending<T> answer) {
        transfers.start(Urgency.BACKGROUND, new Transfer<>(frameBytes::soon, call, answer));
    }

    public boolean up() {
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

    public void punctual() {
        if (up) {
            rest.reset();
        }
    }

    public void lookup(List<BlockKey> chain, IntConsumer answer) {
        call(() -> pool.lookup(chain), (count, failure) -> {
            if (failure != null) {
                down(failure.getMessage());
            }
            answer.accept(count == null ? 0 : Math.clamp(count, 0, chain.size()));
        });
    }

    @Override
    public TransferQueue<BlockLoad> reads() {
        return transfers;
    }

    @Override
    public boolean hasRoom(int blocksInFlight) {
        return blocksInFlight < window;
    }

    @Override
    public boolean has(BlockKey key) {
        return up;
    }

    @Override
    public Transfer<Boolean> read(List<BlockLoad> run, BiConsumer<BlockLoad, Boolean> ending) {
        BlockLoad load = run.getFirst();
        return frameBytes.transfer(
                List.of(load.frame),
                Access.OVERWRITE,
                frameBytes::soon,
                bytes -> pool.read(load.key, bytes.getFirst().asSlice(0, blockBytes)),
                (result, failure) -> {
                    if (failure != null) {
                        down(failure.getMessage());
                    }
                    boolean arrived = Boolean.TRUE.equals(result);
                    counters.add(Count.POOL_READS, arrived ? 1 : 0);
                    load.frame.setPooledOn(connection);
                    ending.accept(load, arrived);
                });
    }

    /**
     * Queues a block's write. The end of a chain that is longer than the pool is left out, as it would evict the start.
     */
    public void offer(Frame frame) {
        if (frame.pooledOn() != connection && frame.depth() < pool.longestChain()) {
            queue.putIfAbsent(frame, offers++);
        }
    }

    /**
     * Publishes a prefix again from the first block that the pool has lost. A pool does not see the hits in this
     * process, so it evicts the most popular blocks like any others. While a few such checks are under way, more are
     * skipped.
     */
    public void restore(List<Frame> prefix) {
        if (!up || checking.size() >= CHECKS) {
            return;
        }
        List<BlockKey> chain = prefix.stream()
                .takeWhile(
                        frame -> frame.key() != null && frame.pooledOn() == connection && !writing.containsValue(frame))
                .map(frame -> Objects.requireNonNull(frame.key()))
                .toList();
        if (chain.isEmpty()) {
            return;
        }
        long number = offers++;
        checking.add(number);
        lookup(chain, count -> {
            checking.remove(number);
            for (BlockKey key : chain.subList(count, chain.size())) {
                Frame frame = memory.get(key);
                if (frame != null && !writing.containsValue(frame)) {
                    frame.setPooledOn(-1);
                    offer(frame);
                }
            }
        });
    }

    /**
     * Starts writes. A paused server keeps their frames pinned until it times out, so they get only a small part of the
     * memory.
     */
    public void step() {
        while (up && !queue.isEmpty() && writing.size() < Math.clamp(memory.capacity / 8, 1, window)) {
            var next = queue.pollFirstEntry();
            Frame frame = next.getKey();
            long number = next.getValue();
            BlockKey key = Objects.requireNonNull(frame.key());
            frame.setPooledOn(connection);
            writing.put(number, frame);
            Transfer<Boolean> write = frameBytes.transfer(
                    List.of(frame),
                    Access.READ,
                    frameBytes::soon,
                    bytes -> pool.write(key, bytes.getFirst().asSlice(0, blockBytes), lifetime),
                    (stored, failure) -> {
                        writing.remove(number);
                        if (Boolean.TRUE.equals(stored)) {
                            counters.add(Count.POOL_WRITES, 1);
                        } else {
                            frame.setPooledOn(-1);
                        }
                        if (failure != null) {
                            down(failure.getMessage());
                        }
                    });
            transfers.start(Urgency.BACKGROUND, write);
        }
    }

    @Override
    public boolean takes(int depth) {
        return up && depth < pool.longestChain();
    }

    @Override
    public boolean owes(Frame frame) {
        return up && (queue.containsKey(frame) || writing.containsValue(frame));
    }

    @Override
    public long oldestOpen() {
        return !writing.isEmpty()
                ? writing.firstKey()
                : queue.isEmpty() ? offers : queue.firstEntry().getValue();
    }

    @Override
    public long written() {
        return counters.get(Count.POOL_WRITES);
    }

    @Override
    public void writesStalled() {
        late();
    }

    private boolean writtenBefore(long number) {
        return writing.isEmpty() || writing.firstKey() >= number;
    }

    /** Waits until what was offered so far is published, or the pool is down or stands still for a deadline. */
    public void flush() {
        long begun = monitor.get(() -> offers);
        boolean checked = waits.await(() -> !up || checking.lower(begun) == null, waits.deadlineNanos);
        long end = monitor.get(() -> offers);
        boolean done = checked
                && waits.awaitProgress(
                        () -> !up
                                || (writtenBefore(end)
                                        && (queue.isEmpty()
                                                || queue.firstEntry().getValue() >= end)),
                        () -> counters.get(Count.POOL_WRITES),
                        waits.deadlineNanos);
        if (!done) {
            monitor.run(this::late);
        }
    }

    /** Waits for the writes in flight, and then until the pool has deleted a tenant's blocks. */
    public void delete(long tenant) {
        long timeout = waits.timeoutNanos;
        long end = monitor.get(() -> offers);
        List<@Nullable Throwable> answer = new ArrayList<>();
        if (waits.await(() -> writtenBefore(end), timeout)) {
            monitor.run(() -> call(() -> pool.delete(tenant), (_, failure) -> answer.add(failure)));
        }
        boolean answered = waits.await(() -> !answer.isEmpty(), timeout);
        Throwable failure = answered ? answer.getFirst() : null;
        if (!answered || failure != null) {
            throw new TierMemException(
                    answered ? Reason.IO : Reason.TIMEOUT,
                    pool + " did not confirm the deletion"
                            + (failure == null ? " in time" : " (" + failure.getMessage() + ")")
                            + "; delete again once it is back");
        }
    }

    public void close() {
        monitor.run(() -> {
            closed = true;
            up = false;
            nextProbe.clear();
        });
        pool.close();
    }
}
