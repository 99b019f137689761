package io.tiermem.core.allocator;

import io.tiermem.api.Allocator;
import io.tiermem.api.PinnedBuffer;
import io.tiermem.api.Region;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import java.lang.foreign.Arena;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Buffers and arenas on the chunks of one tenant. Each preferred tier has a {@link Heap} for buffers, and a pinned
 * one for arenas and pinned buffers. Both have {@link Shard}s in front, of which a thread picks one by its id.
 */
@SuppressWarnings("EnumOrdinal") // An EnumMap is not safe to read without a lock.
public final class TensorAllocator implements Allocator {
    private static final Logger LOG = LoggerFactory.getLogger("io.tiermem");
    /** A power of two. */
    private static final int SHARDS =
            Math.clamp(Integer.highestOneBit(4 * Runtime.getRuntime().availableProcessors()), 16, 128);

    /** The heaps and shards of one preferred tier. */
    private static final class TierHeaps {
        final Heap buffers;
        final Heap pinned;
        final Packer packer;
        final Shard[] shards = new Shard[SHARDS];
        final Shard[] pinnedShards = new Shard[SHARDS];

        TierHeaps(Chunks chunks, String name, Tier preferred) {
            buffers = new Heap(chunks, name, preferred, false);
            pinned = new Heap(chunks, name, preferred, true);
            packer = new Packer(buffers, new Copies(chunks, name, preferred));
            for (int i = 0; i < SHARDS; i++) {
                shards[i] = Shard.padded(buffers);
                pinnedShards[i] = Shard.padded(pinned);
            }
        }
    }

    private final Chunks chunks;
    private final String name;
    private final Runnable onClose;
    private final AtomicReferenceArray<@Nullable TierHeaps> byTier = new AtomicReferenceArray<>(Tier.values().length);
    private final Set<PinnedArena> arenas = ConcurrentHashMap.newKeySet();
    /** Keeps new heaps and arenas from slipping past a close. */
    private final Object lock = new Object();

    private volatile boolean closed;

    /** Creates an allocator. {@code onClose} runs once, when it has been closed or abandoned. */
    public TensorAllocator(Chunks chunks, String name, Runnable onClose) {
        this.chunks = chunks;
        this.name = name;
        this.onClose = onClose;
    }

    @Override
    public Region allocate(long byteSize, Tier preferred) {
        requireSize(byteSize);
        TierHeaps heaps = heapsFor(preferred);
        Shard shard = ofThisThread(heaps.shards);
        return new Buffer(shard, shard.take(byteSize), heaps.packer, byteSize);
    }

    @Override
    public PinnedBuffer allocatePinned(long byteSize, Tier preferred) {
        requireSize(byteSize);
        return new PinnedSlot(ofThisThread(heapsFor(preferred).pinnedShards), byteSize);
    }

    private static void requireSize(long byteSize) {
        if (byteSize < 0) {
            throw new TierMemException(Reason.BAD_INPUT, "A buffer cannot have " + byteSize + " bytes; give 0 or more");
        }
    }

    private static Shard ofThisThread(Shard[] shards) {
        return shards[(int) Thread.currentThread().threadId() & (SHARDS - 1)];
    }

    @Override
    public Arena arena(Tier preferred) {
        Heap heap = heapsFor(preferred).pinned;
        synchronized (lock) {
            requireOpen();
            var arena = new PinnedArena(heap, arenas::remove);
            arenas.add(arena);
            return arena;
        }
    }

    private TierHeaps heapsFor(Tier preferred) {
        TierHeaps heaps = byTier.get(preferred.ordinal());
        return heaps == null ? newHeaps(preferred) : heaps;
    }

    private TierHeaps newHeaps(Tier preferred) {
        chunks.requirePreferable(preferred);
        var heaps = new TierHeaps(chunks, name, preferred);
        synchronized (lock) {
            requireOpen();
            return Objects.requireNonNullElse(byTier.compareAndExchange(preferred.ordinal(), null, heaps), heaps);
        }
    }

    private void requireOpen() {
        if (closed) {
            throw Heap.closed(name);
        }
    }

    private List<TierHeaps> allHeaps() {
        return IntStream.range(0, byTier.length())
                .mapToObj(byTier::get)
                .filter(Objects::nonNull)
                .toList();
    }

    private Stream<Shard> shards() {
        return allHeaps().stream()
                .flatMap(heaps -> Stream.concat(Stream.of(heaps.shards), Stream.of(heaps.pinnedShards)));
    }

    @Override
    public long allocatedBytes() {
        if (closed) {
            return 0;
        }
        return shards().mapToLong(Shard::askedBytes).sum()
                + arenas.stream().mapToLong(PinnedArena::askedBytes).sum();
    }

    /**
     * {@inheritDoc} The runtime calls this, without its lock, before it refuses
     * anybody for lack of room; that may be from inside this allocator's own request for a chunk.
     */
    @Override
    public void trim() {
        shards().forEach(Shard::trim);
        for (TierHeaps heaps : allHeaps()) {
            heaps.buffers.trim();
            heaps.pinned.trim();
        }
    }

    @Override
    public void close() {
        Leaks leaks = freeAll();
        if (leaks.any()) {
            throw new IllegalStateException(leaks.describe(name));
        }
    }

    /** Closes it for a tenant or runtime that is closing, and logs the leaks. */
    public void abandon() {
        Leaks leaks = freeAll();
        if (leaks.any()) {
            LOG.warn("{}", leaks.describe(name));
        }
    }

    private Leaks freeAll() {
        var leaks = new Leaks();
        synchronized (lock) {
            if (closed) {
                return leaks;
            }
            closed = true;
        }
        try {
            shards().forEach(shard -> shard.report(leaks));
            for (TierHeaps heaps : allHeaps()) {
                heaps.pinned.close();
                Stream.of(heaps.pinnedShards).forEach(Shard::abandon);
                heaps.buffers.close();
                heaps.packer.copies.close();
            }
            List.copyOf(arenas).forEach(arena -> arena.abandon(leaks));
        } finally {
            onClose.run();
        }
        return leaks;
    }

    @Override
    public String toString() {
        return "Allocator " + name;
    }
}
