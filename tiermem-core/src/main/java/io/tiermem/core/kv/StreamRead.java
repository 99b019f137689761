package io.tiermem.core.kv;

import io.tiermem.api.KvCache.BlockCopier;
import io.tiermem.api.extension.BlockKey;
import io.tiermem.core.kv.Streams.Chain;
import io.tiermem.core.kv.memory.BlockLoad;
import io.tiermem.core.kv.memory.Counters.Count;
import io.tiermem.core.kv.memory.Frame;
import io.tiermem.core.kv.memory.Memory;
import io.tiermem.core.kv.memory.Source;
import io.tiermem.core.page.Access;
import io.tiermem.core.sync.Monitor;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Shows a chain's blocks to a copier one by one, while the next few are loaded. The cache's lock guards it. */
final class StreamRead {
    /** A frame that it holds as a sequence would, and the load that fills it unless the block was in memory. */
    private record Claim(Frame frame, @Nullable BlockLoad load) {}

    private final Streams streams;
    private final Monitor monitor;
    private final Memory memory;
    private final Chain chain;
    private final List<BlockKey> keys;
    private final Prefix prefix;
    private final BlockCopier reader;

    /** The frames of the blocks from {@link #next} on. */
    private final Deque<Claim> claims = new ArrayDeque<>();

    /** The position of the block that is shown next. */
    private int next;

    /** The position at which the pool's last answer ended, or -1 if it has not been asked. */
    private int pooled = -1;

    StreamRead(Streams streams, Chain chain, BlockCopier reader) {
        this.streams = streams;
        this.chain = chain;
        this.reader = reader;
        monitor = streams.monitor;
        memory = streams.memory;
        keys = chain.keys();
        prefix = new Prefix(memory, streams.loads, streams.catalog, keys);
        next = chain.first();
    }

    /** Returns the index after the last block shown. */
    int run() {
        try {
            for (Frame frame; next < keys.size() && (frame = awaitNext()) != null; ) {
                streams.copy(chain, next, frame, Access.READ, reader);
                monitor.run(this::advance);
            }
        } finally {
            monitor.run(this::end);
        }
        return chain.skipped() + next;
    }

    /** Returns the next block's frame once its bytes are there, or null for a miss. Call it without the lock. */
    private @Nullable Frame awaitNext() {
        streams.admission.requireOpen();
        if (claims.isEmpty() && isCached()) {
            streams.await(this::claimAhead);
        }
        Claim claim = claims.peekFirst();
        if (claim == null) {
            return null;
        }
        BlockLoad load = claim.load;
        if (load != null && !load.ended() && !streams.waits.awaitEvent(load::whenEnded, streams.waits.deadlineNanos)) {
            streams.admission.requireOpen();
            monitor.run(load.source::late);
        }
        return load == null || load.arrived() ? claim.frame : null;
    }

    /** Looks for the next block. The pool is asked from here on, since it counts only up to the first gap. */
    private boolean isCached() {
        if (next > pooled && !monitor.get(() -> available(next))) {
            pooled = next + streams.askPool.applyAsInt(keys.subList(next, keys.size()));
        }
        return monitor.get(() -> available(next));
    }

    private boolean available(int position) {
        return prefix.frame(position) != null || source(position) != null;
    }

    private @Nullable Source source(int position) {
        return prefix.source(position, position < pooled);
    }

    /** Claims as much of the window as there is room for. Returns false if the next block must wait for a frame. */
    private boolean claimAhead() {
        int end = Math.min(keys.size(), next + 1 + streams.window());
        int absent = (int) IntStream.range(next + claims.size(), end)
                .takeWhile(this::available)
                .filter(position -> prefix.frame(position) == null)
                .count();
        var _ = streams.slabs.grow(absent);
        for (int position = next + claims.size(); position < end && available(position); position++) {
            if (!claim(position)) {
                return !claims.isEmpty();
            }
        }
        return true;
    }

    private boolean claim(int position) {
        BlockKey key = keys.get(position);
        Frame frame = prefix.frame(position);
        BlockLoad load = frame != null && frame.key() == null ? streams.loads.get(key) : null;
        if (frame == null) {
            Source source = source(position);
            if (source == null || !memory.canTake(1, 0)) {
                return false;
            }
            load = streams.loads.add(key, position, source);
            frame = load.frame;
        }
        memory.retain(frame);
        memory.joinSequence(frame);
        claims.add(new Claim(frame, load));
        if (load != null) {
            streams.loads.demand(load);
        }
        streams.catalog.touch(List.of(key));
        return true;
    }

    /** The window is refilled by halves, so that the folder can join reads, and only while nobody else waits. */
    private void advance() {
        memory.leaveSequence(claims.removeFirst().frame);
        next++;
        if (claims.size() <= Math.ceilDiv(streams.window(), 2) && streams.admission.mayOvertake()) {
            var _ = claimAhead();
        }
    }

    private void end() {
        streams.counters.add(Count.REQUESTED, keys.size() - chain.first());
        streams.counters.add(Count.HITS, next - chain.first());
        streams.used(chain, next);
        for (Claim claim : claims.reversed()) {
            memory.leaveSequence(claim.frame);
            if (claim.load != null) {
                streams.loads.abandon(claim.load);
            }
        }
    }
}
