package io.tiermem.core.kv;

import io.tiermem.api.KvCache;
import io.tiermem.api.Side;
import io.tiermem.api.Sizes;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.extension.BlockKey;
import io.tiermem.api.extension.EvictionPolicy;
import io.tiermem.api.extension.Pool;
import io.tiermem.api.spi.Folder;
import io.tiermem.api.spi.Platform;
import io.tiermem.core.kv.policy.Policy;
import io.tiermem.core.kv.policy.UserPolicy;
import io.tiermem.core.kv.store.BlockFiles;
import io.tiermem.core.sync.Monitor;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Locale;
import java.util.ServiceLoader;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** Checks the settings of a cache, and opens it. */
public final class KvBuilder implements KvCache.Builder {
    static final Duration DEFAULT_DEADLINE = Duration.ofSeconds(2);

    private static final Pattern SCHEME = Pattern.compile("([a-z][a-z0-9+.-]{0,15}):.*", Pattern.DOTALL);
    private static final int CACHE_LINE = 64;
    private static final int MOST_TOKENS = 1 << 24;
    private static final long MOST_BYTES = 1L << 40;

    private final Platform platform;
    private final Side host;
    private final long timeoutNanos;
    private final CacheOwner owner;
    private final Keys keys;
    private long memory = -1;
    private @Nullable Path folder;
    private long quota;
    private @Nullable Supplier<? extends Pool> pool;
    private IntFunction<Policy<BlockKey>> policies = Policy::create;
    private @Nullable Duration lifetime;
    private Duration deadline = DEFAULT_DEADLINE;

    public KvBuilder(
            Platform platform, Side host, long timeoutNanos, CacheOwner owner, int blockTokens, long blockBytes) {
        if (blockTokens < 1 || blockTokens > MOST_TOKENS || blockBytes < 1 || blockBytes > MOST_BYTES) {
            throw badInput("A KV block cannot have " + blockTokens + " tokens in " + blockBytes
                    + " bytes; give the tokens and then the bytes, each 1 or more");
        }
        this.platform = platform;
        this.host = host;
        this.timeoutNanos = timeoutNanos;
        this.owner = owner;
        keys = new Keys(blockTokens, blockBytes);
    }

    @Override
    public KvBuilder memory(String size) {
        memory = Sizes.parse(size);
        return this;
    }

    @Override
    public KvBuilder folder(Path folder, String quota) {
        this.quota = Sizes.parse(quota);
        this.folder = folder;
        return this;
    }

    @Override
    public KvBuilder pool(String uri) {
        Matcher scheme = SCHEME.matcher(uri.strip().toLowerCase(Locale.ROOT));
        if (scheme.matches()) {
            for (Pool.Provider provider : ServiceLoader.load(Pool.Provider.class, Pool.class.getClassLoader())) {
                if (provider.serves(scheme.group(1))) {
                    return pool(() -> provider.open(uri.strip(), keys.blockBytes()));
                }
            }
        }
        // The URI may hold a password, even where a scheme should be.
        throw badInput("No pool serves that URI; write shm:/dev/shm/NAME, or valkey://HOST:PORT with tiermem-valkey"
                + " among the dependencies");
    }

    @Override
    public KvBuilder eviction(Supplier<? extends EvictionPolicy> policy) {
        policies = _ -> new UserPolicy(
                policy.get(),
                warning -> Monitor.afterUnlock(
                        () -> LoggerFactory.getLogger("io.tiermem").warn(warning)));
        return this;
    }

    @Override
    public KvBuilder pool(Supplier<? extends Pool> pool) {
        this.pool = pool;
        return this;
    }

    @Override
    public KvBuilder expireAfter(Duration idle) {
        if (idle.compareTo(Duration.ofMillis(1)) < 0) {
            throw badInput("Blocks cannot expire after " + idle + "; give a millisecond or more");
        }
        lifetime = idle;
        return this;
    }

    @Override
    public KvBuilder deadline(Duration deadline) {
        if (!deadline.isPositive()) {
            throw badInput("The deadline is " + deadline + "; make it positive");
        }
        this.deadline = deadline;
        return this;
    }

    @Override
    public KvCache build() {
        long frameBytes = frameBytes();
        var settings = new BlockCache.Settings(keys, memoryBytes(frameBytes), frameBytes, deadline, lifetime, policies);
        BlockFiles files = folder == null ? null : BlockFiles.open(platform, folder, keys.blockBytes(), quota);
        Pool shared = null;
        BlockCache cache = null;
        try {
            shared = pool == null ? null : pool.get();
            cache = new BlockCache(platform, host, timeoutNanos, owner, settings, files, shared);
            cache.start();
            return cache;
        } catch (RuntimeException | Error e) {
            if (cache != null) {
                cache.close();
            }
            if (cache == null && shared != null) {
                shared.close();
            }
            if (cache == null && files != null) {
                files.close();
            }
            throw e;
        }
    }

    /**
     * Returns the memory that one block takes. With GPUs that is whole pages: coherence works on pages, so two
     * sequences that shared one would wait for each other.
     */
    private long frameBytes() {
        long page = platform.pageSize();
        boolean gpus = !platform.devices().isEmpty();
        long unit = gpus ? page : Math.min(page, folder == null ? CACHE_LINE : Folder.ALIGNMENT);
        long frameBytes = Math.ceilDiv(keys.blockBytes(), unit) * unit;
        if (gpus && frameBytes > keys.blockBytes() * 5 / 4) {
            LoggerFactory.getLogger("io.tiermem")
                    .warn(
                            "With GPUs a KV block of {} takes {}; put more tokens in a block",
                            Sizes.format(keys.blockBytes()),
                            Sizes.format(frameBytes));
        }
        return frameBytes;
    }

    private long memoryBytes(long frameBytes) {
        long page = platform.pageSize();
        long limit = owner.memoryLimit();
        long least = Math.ceilDiv(frameBytes, page) * page;
        long bytes = memory < 0 ? Math.max(limit / 2, least) : memory;
        if (bytes < least) {
            throw badInput("A KV cache's memory of " + Sizes.format(bytes) + " holds no block; the minimum is "
                    + Sizes.format(least));
        } else if (bytes / page > limit / page) {
            throw new TierMemException(
                    Reason.NO_CAPACITY,
                    "A KV cache cannot borrow " + Sizes.format(bytes) + " of a budget of " + Sizes.format(limit)
                            + "; raise the budget, or give the cache less memory");
        }
        return bytes;
    }

    static TierMemException badInput(String message) {
        return new TierMemException(Reason.BAD_INPUT, message);
    }
}
