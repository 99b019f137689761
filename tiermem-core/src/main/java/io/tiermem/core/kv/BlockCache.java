package io.tiermem.core.kv;

import io.tiermem.api.Device;
import io.tiermem.api.KvCache;
import io.tiermem.api.KvIdentity;
import io.tiermem.api.KvSequence;
import io.tiermem.api.KvStats;
import io.tiermem.api.Side;
import io.tiermem.api.TierMemException;
import io.tiermem.api.extension.BlockKey;
import io.tiermem.api.extension.Pool;
import io.tiermem.api.spi.Platform;
import io.tiermem.core.kv.memory.Counters;
import io.tiermem.core.kv.memory.Counters.Count;
import io.tiermem.core.kv.memory.FrameBytes;
import io.tiermem.core.kv.memory.Holdings;
import io.tiermem.core.kv.memory.Loads;
import io.tiermem.core.kv.memory.Memory;
import io.tiermem.core.kv.memory.Slabs;
import io.tiermem.core.kv.memory.Waits;
import io.tiermem.core.kv.policy.Policy;
import io.tiermem.core.kv.store.BlockFiles;
import io.tiermem.core.kv.store.FolderLink;
import io.tiermem.core.kv.store.PoolLink;
import io.tiermem.core.kv.store.Sink;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.sync.Alarm;
import io.tiermem.core.sync.Monitor;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.IntFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** A KV cache as its user sees it. It makes its parts, and runs the step that starts transfers and serves waiters. */
final class BlockCache implements KvCache {
    /** A lookup in the pool may take the deadline divided by this. The rest is left for reading the blocks. */
    private static final int LOOKUP_SHARE = 4;

    private static final long LONGEST_EXPIRY_CHECK = TimeUnit.MINUTES.toNanos(1);
    private static final long FOREVER = Long.MAX_VALUE / 2;

    /** What the builder has settled. The memory is in bytes, and each block takes {@code frameBytes} of it. */
    record Settings(
            Keys keys,
            long memory,
            long frameBytes,
            Duration deadline,
            @Nullable Duration lifetime,
            IntFunction<Policy<BlockKey>> policies) {}

    private final Platform platform;
    private final CacheOwner owner;
    private final Keys keys;
    private final Monitor monitor;
    private final Waits waits;
    private final Slabs slabs;
    private final Memory memory;
    private final FrameBytes frameBytes;
    private final @Nullable FolderLink folder;
    private final @Nullable PoolLink pool;
    private final Catalog catalog;
    private final Loads loads;
    private final AdmissionQueue admission;
    private final Streams streams;
    private final Alarm expiry;
    private final long expiryCheckNanos;
    private final long framePages;
    private final Counters counters = new Counters();
    private final Set<Sequence> sequences = new LinkedHashSet<>();
    private final Object closing = new Object();

    /** Makes a cache that does nothing until it is started. */
    @SuppressWarnings("NullAway") // The step and the callbacks first run after the constructor.
    BlockCache(
            Platform platform,
            Side host,
            long timeoutNanos,
            CacheOwner owner,
            Settings settings,
            @Nullable BlockFiles files,
            @Nullable Pool shared) {
        this.platform = platform;
        this.owner = owner;
        keys = settings.keys;
        framePages = settings.frameBytes / platform.pageSize();
        monitor = new Monitor(platform, this::step);
        waits = new Waits(platform, monitor, TimeUnit.NANOSECONDS.convert(settings.deadline), timeoutNanos);
        var holdings = new Holdings(platform::currentTimeMillis);
        slabs = new Slabs(monitor, owner, platform.pageSize(), settings.frameBytes, settings.memory);
        memory = new Memory(monitor, slabs, settings.policies.apply(slabs.capacity), holdings);
        frameBytes = new FrameBytes(platform, monitor, host, memory);
        folder = files == null
                ? null
                : new FolderLink(
                        platform,
                        monitor,
                        waits,
                        files,
                        settings.policies.apply(files.capacity),
                        memory,
                        frameBytes,
                        holdings,
                        counters,
                        owner);
        Duration lifetime = settings.lifetime;
        pool = shared == null
                ? null
                : new PoolLink(monitor, waits, memory, frameBytes, counters, shared, keys.blockBytes(), lifetime);
        long lifetimeMillis = lifetime == null ? FOREVER : Math.min(FOREVER, TimeUnit.MILLISECONDS.convert(lifetime));
        catalog = new Catalog(platform::currentTimeMillis, memory, holdings, folder, pool, lifetimeMillis);
        loads = new Loads(memory, catalog::admit);
        long writePatience = settings.deadline.compareTo(KvBuilder.DEFAULT_DEADLINE) > 0
                ? Math.min(waits.deadlineNanos, timeoutNanos / 2)
                : 0;
        WriteWaits writeWaits =
                folder == null ? null : new WriteWaits(platform, monitor, folder, writePatience, timeoutNanos);
        admission = new AdmissionQueue(platform, monitor, waits, keys, slabs, memory, loads, writeWaits);
        long sinkPatience = Math.min(waits.deadlineNanos, timeoutNanos / 2);
        List<Unstored> sinks = Stream.<@Nullable Sink>of(folder, pool)
                .filter(Objects::nonNull)
                .map(sink -> new Unstored(platform, monitor, memory, sink, sinkPatience))
                .toList();
        streams = new Streams(
                monitor,
                waits,
                keys,
                slabs,
                memory,
                frameBytes,
                catalog,
                loads,
                admission,
                counters,
                sinks,
                this::pooled);
        expiry = monitor.alarm(this::expire);
        expiryCheckNanos =
                lifetime == null ? 0 : Math.min(TimeUnit.NANOSECONDS.convert(lifetime), LONGEST_EXPIRY_CHECK);
    }

    /** Reads the folder's index and tries the pool. */
    void start() {
        if (folder != null) {
            folder.recover(catalog.horizon());
        }
        if (pool != null) {
            pool.connect();
        }
        if (expiryCheckNanos > 0) {
            monitor.run(this::expire);
        }
        owner.opened(this, this::shrink);
    }

    private void step() {
        long openings;
        do {
            admission.step();
            openings = memory.openings();
            loads.step();
            if (folder != null) {
                folder.step();
            }
            if (pool != null) {
                pool.step();
            }
            streams.sinks.forEach(Unstored::step);
        } while (openings != memory.openings());
    }

    private void expire() {
        catalog.expire();
        expiry.set(expiryCheckNanos);
    }

    @Override
    public int blockTokens() {
        return keys.blockTokens();
    }

    @Override
    public long blockBytes() {
        return keys.blockBytes();
    }

    @Override
    public int capacity() {
        return memory.capacity;
    }

    @Override
    public boolean hasFolder() {
        return folder != null;
    }

    @Override
    public boolean hasPool() {
        return pool != null;
    }

    @Override
    public long memoryBytes() {
        return slabs.limit;
    }

    @Override
    public KvSequence open(KvIdentity identity, int[] tokens, int maxTokens) {
        return openOn(null, identity, tokens, maxTokens);
    }

    @Override
    public KvSequence open(KvIdentity identity, int[] tokens, int maxTokens, Device device) {
        return openOn(new DeviceFrames(device, owner.roomOn(device), framePages), identity, tokens, maxTokens);
    }

    private KvSequence openOn(@Nullable DeviceFrames hbm, KvIdentity identity, int[] tokens, int maxTokens) {
        int[] own = tokens.clone();
        BlockKey root = keys.root(identity);
        var sequence = new Sequence(
                monitor, keys, memory, frameBytes, catalog, admission, sequences, hbm, root, own, maxTokens);
        List<BlockKey> chain = keys.chain(root, own, 0, own.length);
        var prefix = new Prefix(memory, loads, catalog, chain);
        try {
            sequence.start(() -> {
                long asking = askPool(prefix);
                admission.await(sequence.maxBlocks, hbm, true, () -> prefix.claim(sequence));
                var _ = waits.awaitEvent(prefix::whenSettled, waits.deadlineNanos - asking);
                monitor.run(() -> {
                    counters.add(Count.HITS, prefix.cut(sequence));
                    counters.add(Count.REQUESTED, chain.size());
                });
                sequence.reserve();
                sequence.loadDevice();
            });
        } catch (RuntimeException e) {
            monitor.run(prefix::abandon);
            throw e;
        }
        return sequence;
    }

    @Override
    public int read(KvIdentity identity, int[] tokens, int first, BlockCopier reader) {
        return streams.read(identity, tokens, first, reader);
    }

    @Override
    public void write(KvIdentity identity, int[] tokens, int first, BlockCopier writer) {
        streams.write(identity, tokens, first, writer);
    }

    private int pooled(List<BlockKey> chain) {
        var prefix = new Prefix(memory, loads, catalog, chain);
        var _ = askPool(prefix);
        return monitor.read(prefix::pooled);
    }

    /** Asks the pool, if there is one, how much of a prefix it has. Returns the nanoseconds that this took. */
    private long askPool(Prefix prefix) {
        if (pool == null) {
            return 0;
        }
        long start = platform.nanoTime();
        var asked = new AtomicBoolean(true);
        boolean inTime = waits.awaitEvent(
                wake -> prefix.askPool(pool, didAsk -> {
                    asked.set(didAsk);
                    wake.run();
                }),
                waits.deadlineNanos / LOOKUP_SHARE);
        if (asked.get()) {
            monitor.run(inTime ? pool::punctual : pool::late);
        }
        return platform.nanoTime() - start;
    }

    @Override
    public void prefetch(KvIdentity identity, int[] tokens) {
        var prefix = new Prefix(memory, loads, catalog, keys.chain(keys.root(identity), tokens, 0, tokens.length));
        monitor.run(() -> {
            hint(prefix);
            if (pool != null && !admission.closed()) {
                prefix.askPool(pool, asked -> {
                    if (asked) {
                        hint(prefix);
                    }
                });
            }
        });
    }

    /** Starts a prefix's loads, once the cache has borrowed what frames it can for them. */
    private void hint(Prefix prefix) {
        if (admission.closed()) {
            return;
        }
        if (slabs.grow(Math.min(prefix.missing(), memory.capacity / 2))) {
            slabs.afterGrowth(() -> hint(prefix));
        } else {
            prefix.hint();
        }
    }

    @Override
    public void quota(String tenant, long bytes) {
        if (bytes < 0) {
            throw KvBuilder.badInput("A quota of " + bytes + " bytes is negative; check it for overflow");
        }
        long tag = Keys.tag(tenant);
        monitor.run(() -> {
            admission.requireOpen();
            catalog.quota(tag, bytes / blockBytes());
        });
    }

    @Override
    public void delete(String tenant) {
        long tag = Keys.tag(tenant);
        forget(tag);
        try {
            if (pool != null) {
                pool.delete(tag);
            }
        } finally {
            forget(tag); // A sequence that was opened meanwhile may have read from the pool.
            if (folder != null) {
                folder.erase(tag);
            }
        }
    }

    private void forget(long tenant) {
        monitor.run(() -> {
            admission.requireOpen();
            sequences.forEach(sequence -> sequence.caching &= sequence.tenant != tenant);
            streams.writes.forEach(write -> write.caching &= write.tenant != tenant);
            loads.forget(key -> key.tenant() == tenant);
            catalog.dropAll(tenant);
        });
    }

    @Override
    public void flush() {
        admission.requireOpen();
        flushStores();
    }

    private void flushStores() {
        try {
            if (folder != null) {
                folder.flush();
            }
        } finally {
            if (pool != null) {
                pool.flush();
            }
        }
    }

    @Override
    public KvStats stats() {
        return monitor.read(
                () -> counters.snapshot(memory.size(), folder == null ? 0 : folder.size(), memory.pinned()));
    }

    /** Evicts the blocks of one slab that nothing is using and gives it back, if there is one. */
    private boolean shrink() {
        Optional<PageRange> slab = monitor.get(() -> admission.closed() ? Optional.empty() : memory.removeIdleSlab());
        slab.ifPresent(owner::giveBack);
        return slab.isPresent();
    }

    @Override
    public void close() {
        synchronized (closing) {
            if (monitor.get(this::refuseWork)) {
                boolean interrupted = Thread.interrupted(); // Servers interrupt their threads to shut down.
                try {
                    flushStores();
                } catch (TierMemException e) {
                    LoggerFactory.getLogger("io.tiermem").warn("The KV cache closes unflushed: {}", e.getMessage());
                } finally {
                    free();
                    if (interrupted) {
                        Thread.currentThread().interrupt();
                    }
                }
            }
        }
    }

    private boolean refuseWork() {
        if (admission.closed()) {
            return false;
        }
        admission.close();
        expiry.clear();
        List.copyOf(sequences).forEach(Sequence::close);
        loads.forget(_ -> true);
        return true;
    }

    private void free() {
        try {
            if (pool != null) {
                pool.close();
            }
        } finally {
            if (folder != null) {
                folder.close();
            }
            // A request may have been borrowing a slab when the cache closed.
            var _ = monitor.await(platform.newSignal(), () -> !slabs.growing(), waits.timeoutNanos);
            monitor.read(slabs::all).forEach(owner::giveBack);
            owner.closed(this);
        }
    }
}
