package io.tiermem.bench.faults;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.tiermem.api.TierMemException;
import io.tiermem.api.extension.BlockKey;
import io.tiermem.api.extension.Pool;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A pool that, while it is troubled, fails, forgets, and answers late and out of order. It outlives its caches. */
final class FlakyPool implements Pool {
    boolean troubled;

    private final SplittableRandom random;
    private final Map<BlockKey, byte[]> blocks = new HashMap<>();
    private final List<Runnable> late = new ArrayList<>();

    FlakyPool(SplittableRandom random) {
        this.random = random;
    }

    private <T> CompletableFuture<T> answer(Supplier<T> work) {
        var future = new CompletableFuture<T>();
        int luck = troubled ? random.nextInt(12) : -1;
        if (luck == 0) {
            future.completeExceptionally(new TierMemException(TierMemException.Reason.IO, "The pool is down"));
        } else if (luck == 1 || luck == 2) {
            late.add(() -> future.complete(work.get()));
        } else {
            future.complete(work.get());
        }
        return future;
    }

    /** Gives one of the answers that are overdue, and returns whether there was any. */
    boolean catchUp() {
        if (late.isEmpty()) {
            return false;
        }
        late.remove(random.nextInt(late.size())).run();
        return true;
    }

    @Override
    public CompletableFuture<Integer> lookup(List<BlockKey> chain) {
        return answer(() -> (int) chain.stream().takeWhile(blocks::containsKey).count());
    }

    @Override
    public CompletableFuture<Boolean> read(BlockKey key, MemorySegment into) {
        return answer(() -> {
            byte[] block = troubled && random.nextInt(8) == 0 ? null : blocks.get(key);
            into.fill((byte) 0x5a);
            if (block != null) {
                into.copyFrom(MemorySegment.ofArray(block));
            }
            return block != null;
        });
    }

    @Override
    public CompletableFuture<Boolean> write(BlockKey key, MemorySegment from, @Nullable Duration lifetime) {
        return answer(() -> {
            blocks.put(key, from.toArray(JAVA_BYTE));
            return true;
        });
    }

    @Override
    public CompletableFuture<Void> delete(long tenant) {
        return answer(() -> blocks.keySet().removeIf(key -> key.tenant() == tenant))
                .thenRun(() -> {});
    }

    @Override
    public void close() {
        while (catchUp()) {
            // Every future completes on close.
        }
    }
}
