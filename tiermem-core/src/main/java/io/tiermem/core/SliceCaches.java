package io.tiermem.core;

import io.tiermem.api.Range;
import io.tiermem.api.Side;
import io.tiermem.api.SliceCache;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.FileSpace;
import io.tiermem.api.spi.Platform;
import io.tiermem.api.spi.Store;
import io.tiermem.core.migration.SpareFrames;
import io.tiermem.core.page.Access;
import io.tiermem.core.page.Account;
import io.tiermem.core.page.Area;
import io.tiermem.core.page.Page;
import io.tiermem.core.page.Slice;
import io.tiermem.core.slice.CachedSlices;
import io.tiermem.core.slice.SliceHost;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.function.LongConsumer;

/** The open slice caches of all tenants, and what the runtime lends them. Call it without the lock. */
final class SliceCaches {
    private final Engine engine;
    private final SpareFrames spare;

    /** The lock guards it. */
    private final Map<SliceCache, Account> open = new LinkedHashMap<>();

    SliceCaches(Engine engine) {
        this.engine = engine;
        spare = new SpareFrames(engine.host.placement, engine.platform.pageSize());
    }

    SliceCache open(Owner owner) {
        var cache = new CachedSlices(new Lender(owner));
        engine.monitor.run(() -> {
            engine.regions.requireOpen(owner.account);
            open.put(cache, owner.account);
        });
        return cache;
    }

    void close(Account account) {
        Failures.forEach(
                engine.monitor.get(() -> open.keySet().stream()
                        .filter(cache -> account.equals(open.get(cache)))
                        .toList()),
                SliceCache::close);
    }

    private final class Lender implements SliceHost {
        private final Owner owner;
        private final Account account;

        Lender(Owner owner) {
            this.owner = owner;
            account = owner.account;
        }

        @Override
        public Platform platform() {
            return engine.platform;
        }

        @Override
        public Side side() {
            return owner;
        }

        @Override
        public long timeoutNanos() {
            return engine.options.timeoutNanos();
        }

        @Override
        public Slice requireFileRange(Range range) {
            Slice slice = owner.slice(range);
            if (slice.area.writable()) {
                throw new IllegalArgumentException(
                        "The range " + range + " is writable memory; a slice cache holds parts of mapped files only");
            }
            slice.area.requireUsable();
            return slice;
        }

        @Override
        public Slice newSlab(long byteSize, LongConsumer onDiscard) {
            Area slab = engine.regions.allocateDiscardable(account, "a slice cache", byteSize, onDiscard);
            return new Slice(slab, 0, byteSize, Access.READ);
        }

        @Override
        public void closeSlab(Slice slab) {
            engine.regions.close(slab.area, true);
        }

        @Override
        public long pageLimit() {
            return engine.monitor.get(() -> Math.min(
                    account.limit(engine.host.placement.pools) - account.committed,
                    engine.host.placement.capacity() - engine.limits.committed()));
        }

        @Override
        public long sparePages() {
            return engine.monitor.get(() -> spare.count(account));
        }

        @Override
        public void offer(Slice pages) {
            engine.monitor.run(() -> spare.offer(pages));
        }

        @Override
        public boolean shrinkKvCache() {
            return engine.allocators.trim() || engine.caches.shrink(account);
        }

        @Override
        public TierMemException tooLarge(long pages) {
            return engine.monitor.get(() -> engine.limits.tooSmall(
                    engine.host,
                    account,
                    pages + Math.max(0, account.limit(engine.host.placement.pools) - pageLimit()),
                    "these slices"));
        }

        @Override
        public void read(Slice file, long offset, Slice target, boolean demand, ReadListener listener) {
            var source = (FileSpace) file.area.space;
            Store store = Objects.requireNonNull(target.area.table(Page.HOST).find(target.firstPage))
                    .pool()
                    .store;
            engine.platform.submit(source, store, target.byteSize(), demand, () -> {
                long bytes = 0;
                RuntimeException failure = null;
                try {
                    bytes = readNow(file.area, offset, target, store.tier());
                } catch (TierMemException | IllegalStateException e) {
                    failure = e;
                } catch (RuntimeException | Error e) {
                    failure = new TierMemException(Reason.IO, "A transfer failed: " + e, e);
                }
                listener.ended(bytes, failure);
            });
        }

        private long readNow(Area file, long offset, Slice target, Tier tier) {
            // A file that counts as moving stays open.
            engine.monitor.run(() -> {
                file.requireUsable();
                target.area.requireUsable();
                file.moving++;
            });
            long[] bytes = {0};
            try {
                MemorySegment memory = target.area.space.view(target.offset, target.byteSize(), Arena.global());
                bytes[0] = ((FileSpace) file.space).readAt(offset, memory);
                return bytes[0];
            } catch (TierMemException e) {
                if (e.reason() == Reason.FILE_CHANGED) {
                    engine.monitor.run(() -> {
                        file.failure = e;
                        engine.retire(file, () -> e);
                    });
                }
                throw e;
            } finally {
                engine.monitor.run(() -> {
                    file.moving--;
                    account.moved(Tier.NVME, tier, bytes[0]);
                    if (spare.noteRead(bytes[0])) {
                        var _ = engine.platform.after(0, () -> engine.caches.shrink(account));
                    }
                });
            }
        }

        @Override
        public void stalled(long nanos) {
            account.stalledNanos.add(nanos);
        }

        @Override
        public void closed(SliceCache cache) {
            engine.monitor.run(() -> open.remove(cache));
        }
    }
}
