package io.tiermem.core.kv;

import io.tiermem.api.KvCache.BlockCopier;
import io.tiermem.api.KvIdentity;
import io.tiermem.api.extension.BlockKey;
import io.tiermem.core.kv.memory.Counters;
import io.tiermem.core.kv.memory.Frame;
import io.tiermem.core.kv.memory.FrameBytes;
import io.tiermem.core.kv.memory.Loads;
import io.tiermem.core.kv.memory.Memory;
import io.tiermem.core.kv.memory.Slabs;
import io.tiermem.core.kv.memory.Waits;
import io.tiermem.core.page.Access;
import io.tiermem.core.sync.Monitor;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.function.ToIntFunction;

/**
 * What a cache's streaming reads and writes share. Each holds a few frames at a time, and queues again for the next.
 *
 * <p>They cannot deadlock. A stream waits for frames only while it holds none, except for a read inside a write's
 * copier, and writers always leave one frame for that.
 */
final class Streams {
    private static final int SHARE_OF_MEMORY = 4;
    private static final long WINDOW_BYTES = 64 << 20;
    private static final int LEAST_WINDOW = 4;
    private static final int MOST_WINDOW = 512;

    /**
     * The blocks of one call. The keys leave out the leading blocks that are neither asked for nor cached, so that a
     * position in them is a block's depth for the policy and the quotas.
     *
     * @param skipped how many blocks were left out
     * @param first the position of the first block that is asked for
     */
    record Chain(List<BlockKey> keys, int skipped, int first) {}

    final Monitor monitor;
    final Waits waits;
    final Slabs slabs;
    final Memory memory;
    final FrameBytes frameBytes;
    final Catalog catalog;
    final Loads loads;
    final Counters counters;

    /** One for the folder and one for the pool, where there are any. */
    final List<Unstored> sinks;

    /** Counts the leading keys that this process or the pool seems to have. Call it without the lock. */
    final ToIntFunction<List<BlockKey>> askPool;

    final AdmissionQueue admission;

    /** The writes that are under way. The lock guards it. */
    final Set<StreamWrite> writes = new LinkedHashSet<>();

    /** The threads that hold a frame for a write's copier. The lock guards it. */
    final List<Thread> filling = new ArrayList<>();

    private final Keys keys;

    Streams(
            Monitor monitor,
            Waits waits,
            Keys keys,
            Slabs slabs,
            Memory memory,
            FrameBytes frameBytes,
            Catalog catalog,
            Loads loads,
            AdmissionQueue admission,
            Counters counters,
            List<Unstored> sinks,
            ToIntFunction<List<BlockKey>> askPool) {
        this.monitor = monitor;
        this.waits = waits;
        this.keys = keys;
        this.slabs = slabs;
        this.memory = memory;
        this.frameBytes = frameBytes;
        this.catalog = catalog;
        this.loads = loads;
        this.admission = admission;
        this.counters = counters;
        this.sinks = sinks;
        this.askPool = askPool;
    }

    int read(KvIdentity identity, int[] tokens, int first, BlockCopier reader) {
        return hasBlocks(tokens, first) ? new StreamRead(this, chain(identity, tokens, first), reader).run() : first;
    }

    void write(KvIdentity identity, int[] tokens, int first, BlockCopier writer) {
        if (hasBlocks(tokens, first)) {
            new StreamWrite(this, chain(identity, tokens, first), writer).run();
        }
    }

    private boolean hasBlocks(int[] tokens, int first) {
        admission.requireOpen();
        if (first < 0) {
            throw new IllegalArgumentException("The first block cannot be " + first + "; blocks count from 0");
        }
        return first < tokens.length / keys.blockTokens();
    }

    private Chain chain(KvIdentity identity, int[] tokens, int first) {
        List<BlockKey> all = keys.chain(keys.root(identity), tokens, 0, tokens.length);
        int skipped = monitor.get(() -> (int) all.subList(0, first).stream()
                .takeWhile(key -> !catalog.has(key))
                .count());
        return new Chain(all.subList(skipped, all.size()), skipped, first - skipped);
    }

    /** Returns how many blocks may be on their way for one read, or from all writes. Needs the lock. */
    int window() {
        int most = Math.clamp(WINDOW_BYTES / keys.blockBytes(), LEAST_WINDOW, MOST_WINDOW);
        return Math.clamp(slabs.count() / SHARE_OF_MEMORY, 1, most);
    }

    /** Waits until an attempt to take frames succeeds, or until a stalled sink turns out to hold the last of them. */
    void await(BooleanSupplier attempt) {
        Thread caller = Thread.currentThread();
        boolean isNew = monitor.read(() -> !filling.contains(caller));
        admission.await(
                1,
                null,
                isNew,
                () -> attempt.getAsBoolean()
                        || (sinks.stream().anyMatch(Unstored::stalled) && !memory.canTake(1, 0) && !slabs.growing()));
    }

    /** Runs a copier on the block at a position of a chain. */
    void copy(Chain chain, int position, Frame frame, Access access, BlockCopier copier) {
        frameBytes.show(frame, access, keys.blockBytes(), block -> copier.copy(chain.skipped + position, block));
    }

    /** Notes that a call has ended, having used a chain up to a position. Needs the lock. */
    void used(Chain chain, int end) {
        if (end > chain.first && !admission.closed()) {
            List<Frame> frames = chain.keys.subList(chain.first, end).stream()
                    .map(memory::get)
                    .filter(Objects::nonNull)
                    .toList();
            catalog.used(chain.keys.subList(0, end), frames, frames.size());
        }
    }
}
