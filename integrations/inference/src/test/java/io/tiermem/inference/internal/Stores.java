package io.tiermem.inference.internal;

import io.tiermem.TierMem;
import io.tiermem.api.KvCache;
import io.tiermem.api.TieredMemory;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.function.BiConsumer;

/** Makes the parts of a {@link BlockStore} for tests. */
final class Stores {
    static final String DIGEST = "digest";
    static final String LAYOUT = "layout";

    private Stores() {}

    static TieredMemory memory() {
        return TierMem.builder().dram("64MiB").build();
    }

    /** Returns a digest for which no store waits. It has no files, so it is not remembered. */
    static WeightsDigest digest(Callable<String> hash) {
        return WeightsDigest.start(List.of(), "test", hash, Path.of("unused"), Duration.ZERO);
    }

    static BlockStore hashed(KvCache cache) {
        WeightsDigest digest = digest(() -> DIGEST);
        var _ = digest.await();
        return new BlockStore(cache, LAYOUT, digest);
    }

    /** Returns a cache that first shows each call's name and arguments to a hook, which may change them or throw. */
    static KvCache watched(KvCache cache, BiConsumer<String, Object[]> hook) {
        return (KvCache) Proxy.newProxyInstance(
                KvCache.class.getClassLoader(), new Class<?>[] {KvCache.class}, (_, method, arguments) -> {
                    hook.accept(method.getName(), arguments);
                    try {
                        return method.invoke(cache, arguments);
                    } catch (InvocationTargetException e) {
                        throw e.getCause();
                    }
                });
    }
}
