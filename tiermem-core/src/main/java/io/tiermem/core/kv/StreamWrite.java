package io.tiermem.core.kv;

import io.tiermem.api.KvCache.BlockCopier;
import io.tiermem.api.extension.BlockKey;
import io.tiermem.core.kv.Streams.Chain;
import io.tiermem.core.kv.memory.Frame;
import io.tiermem.core.kv.memory.Memory;
import io.tiermem.core.page.Access;
import io.tiermem.core.sync.Monitor;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Has a copier fill a chain's missing blocks one by one, and caches each. A write that is longer than the memory keeps
 * pace with the folder and the pool, and reuses the frames of the blocks that they have stored. No write evicts an
 * earlier block of its own that nothing would store; it ends there instead. The cache's lock guards it.
 */
final class StreamWrite {
    final long tenant;

    /** Whether it goes on. That ends when its tenant is deleted, or when there is no place for the next block. */
    volatile boolean caching = true;

    private final Streams streams;
    private final Monitor monitor;
    private final Memory memory;
    private final Catalog catalog;
    private final Chain chain;
    private final List<BlockKey> keys;
    private final BlockCopier writer;
    private final Thread thread = Thread.currentThread();

    /** The keys before {@link #next}. */
    private final Set<BlockKey> passed = new HashSet<>();

    /** The position of the block that is cached next. */
    private int next;

    /** How many blocks were missing at the start. */
    private int missing;

    /** Whether the cache has tried to borrow memory for those. */
    private boolean grown;

    /** Whether it is longer than the memory that it can have. */
    private boolean paced;

    /** The private frame that the copier fills. */
    private @Nullable Frame frame;

    StreamWrite(Streams streams, Chain chain, BlockCopier writer) {
        this.streams = streams;
        this.chain = chain;
        this.writer = writer;
        monitor = streams.monitor;
        memory = streams.memory;
        catalog = streams.catalog;
        keys = chain.keys();
        next = chain.first();
        tenant = keys.getFirst().tenant();
    }

    void run() {
        try {
            monitor.run(this::begin);
            while (caching && next < keys.size()) {
                awaitSinks(() -> streams.sinks.stream().allMatch(sink -> sink.size() < streams.window()));
                if (!monitor.get(this::passCached)) {
                    streams.await(this::tryTake);
                    fill();
                }
            }
            awaitSinks(() -> streams.sinks.stream().noneMatch(sink -> sink.holdsAny(passed)));
        } finally {
            monitor.run(this::end);
        }
    }

    private void begin() {
        streams.writes.add(this);
        passed.addAll(keys.subList(0, next));
        catalog.touch(keys.stream().filter(catalog::has).toList());
        missing =
                (int) keys.stream().skip(next).filter(key -> !catalog.has(key)).count();
        if (keys.size() - next > memory.capacity) {
            pace();
        }
    }

    /** The policies hear of its cached start now, so that the folder does not evict that to store the rest. */
    private void pace() {
        paced = true;
        List<BlockKey> start = keys.stream().takeWhile(catalog::has).toList();
        if (missing > 0 && !start.isEmpty()) {
            catalog.used(start, List.of(), 0);
        }
    }

    /** Needs no deadline of its own, since a sink that stands still is given up. Call it without the lock. */
    private void awaitSinks(BooleanSupplier condition) {
        while (paced && !monitor.read(condition::getAsBoolean)) {
            var _ = streams.waits.await(condition, streams.waits.timeoutNanos);
        }
    }

    private boolean passCached() {
        streams.admission.requireOpen();
        BlockKey key = keys.get(next);
        if (!catalog.has(key)) {
            return false;
        }
        Frame cached = memory.get(key);
        if (cached != null) {
            catalog.offer(cached);
            if (paced) {
                streams.sinks.forEach(sink -> sink.hold(key, cached));
            }
        }
        catalog.touch(List.of(key));
        passed.add(key);
        next++;
        return true;
    }

    /** Takes a frame for the next block or finds that there will be none, and returns false if it must wait. */
    private boolean tryTake() {
        if (!grown && streams.slabs.grow(missing)) {
            return false;
        }
        grown = true;
        if (!paced && missing > memory.outsideSequences()) {
            pace();
        }
        if (!memory.canTake(streams.filling.isEmpty() ? 1 : 2, 0)) {
            return false;
        }
        boolean stored = streams.sinks.stream().anyMatch(sink -> sink.takes(next));
        frame = stored && paced ? null : memory.takeSparing(passed::contains);
        if (frame == null && stored) {
            frame = memory.take();
        }
        if (frame != null) {
            streams.filling.add(thread);
        }
        return true;
    }

    /** Call it without the lock. */
    private void fill() {
        Frame own = frame;
        if (own == null) {
            monitor.run(this::giveUp);
        } else {
            streams.frameBytes.clean(List.of(own), tenant);
            streams.copy(chain, next, own, Access.WRITE, writer);
            monitor.run(this::seal);
        }
    }

    private void seal() {
        streams.admission.requireOpen();
        BlockKey key = keys.get(next);
        caching = caching
                && (catalog.find(key) != null || catalog.admit(key, next, Objects.requireNonNull(frame), passed));
        if (caching) {
            var _ = passCached();
        }
        releaseFrame();
    }

    private void giveUp() {
        for (int position = next; caching && position < keys.size(); position++) {
            catalog.leftOut(keys.get(position), position);
        }
        caching = false;
    }

    private void releaseFrame() {
        if (frame != null) {
            streams.filling.remove(thread);
            memory.release(frame);
            frame = null;
        }
    }

    private void end() {
        releaseFrame();
        streams.writes.remove(this);
        streams.used(chain, next);
    }
}
