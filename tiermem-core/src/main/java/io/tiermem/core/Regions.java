package io.tiermem.core;

import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.DeviceSpace;
import io.tiermem.api.spi.Signal;
import io.tiermem.api.spi.Space;
import io.tiermem.core.coherence.Content.Slot;
import io.tiermem.core.migration.Mappings;
import io.tiermem.core.page.Account;
import io.tiermem.core.page.Area;
import io.tiermem.core.page.Page;
import io.tiermem.core.page.Stripes;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.LongConsumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The life of regions, and of the tenants and the runtime that hold them. A closed region keeps its addresses until its
 * last lease and transfer have ended, and the platform closes after the last region, so nothing is ever unmapped under
 * running code.
 */
final class Regions {
    private static final Logger LOG = LoggerFactory.getLogger("io.tiermem");
    private static final int MOST_NAMED = 5;
    private static final int MOST_UNDER_LOCK = 32;

    /** The runtime's own tenant. */
    final Account root;
    /** The totals of tenants that are gone. */
    final Account departed;

    long peakFileBytes;

    private final Engine engine;
    private final Set<Area> areas = new LinkedHashSet<>();
    /** Closed regions that are not yet gone, each with the signal that its closer waits for. */
    private final Map<Area, Signal> closing = new LinkedHashMap<>();
    /** Closed tenants that still own something. */
    private final List<Account> leaving = new ArrayList<>();

    private boolean platformClosed;

    Regions(Engine engine) {
        this.engine = engine;
        departed = new Account("departed", List.of());
        root = newAccount("default");
    }

    /** Needs the lock. */
    Account newAccount(String name) {
        var account = new Account(name, engine.pools);
        engine.accounts.add(account);
        return account;
    }

    void requireOpen(Account account) {
        if (root.closed || account.closed) {
            throw new IllegalStateException(
                    root.closed ? "The runtime is closed" : "Tenant " + account.name + " is closed");
        }
    }

    Area map(Account account, Path file) {
        Area area = newArea(account, file.toString(), engine.platform.map(file));
        try {
            engine.monitor.run(() -> {
                register(area);
                countFiles(account, area.space.byteSize());
            });
        } catch (RuntimeException e) {
            area.space.close();
            throw e;
        }
        return area;
    }

    /** Makes a writable region. One that will be pinned for life needs no scratch. */
    Area allocate(Account account, String name, long byteSize, Tier preferred, boolean pinned) {
        boolean inScratch = engine.scratch.present() && !pinned;
        boolean framesHelp = !inScratch && byteSize <= memoryLimit(account);
        return engine.makingRoom(
                framesHelp ? account : null, () -> tryAllocate(account, name, byteSize, preferred, pinned, inScratch));
    }

    /** Makes a region for a KV cache, which would rather evict than spill, and takes nothing back for it. */
    Area allocateSlab(Account account, long byteSize) {
        return tryAllocate(account, "a KV cache", byteSize, Tier.DRAM, false, false);
    }

    /** Makes a region for a slice cache. It claims nothing, since its pages can always be dropped. */
    Area allocateDiscardable(Account account, String name, long byteSize, LongConsumer onDiscard) {
        Area area = newArea(account, name, engine.platform.reserve(byteSize));
        area.makeDiscardable(onDiscard);
        try {
            engine.monitor.run(() -> register(area));
        } catch (RuntimeException e) {
            area.space.close();
            throw e;
        }
        return area;
    }

    /** Returns the most DRAM and CXL that a tenant may hold. */
    long memoryLimit(Account account) {
        return engine.monitor.get(() -> account.limit(engine.host.placement.pools)) * engine.platform.pageSize();
    }

    private Area tryAllocate(
            Account account, String name, long byteSize, Tier preferred, boolean pinned, boolean inScratch) {
        if (byteSize < 0 || byteSize > 1L << 60) {
            throw new TierMemException(
                    Reason.BAD_INPUT, "Cannot allocate " + byteSize + " bytes; check the size for overflow");
        }
        long pages = Math.ceilDiv(byteSize, engine.platform.pageSize());
        engine.monitor.run(() -> {
            requireOpen(account);
            engine.limits.claim(account, pages, inScratch);
        });
        Area area = null;
        try {
            Area made = newArea(account, name, engine.platform.reserve(byteSize));
            area = made;
            made.preferred = preferred;
            made.pinned = pinned;
            made.stripes = inScratch ? engine.scratch.reserve(pages) : null;
            engine.monitor.run(() -> {
                register(made);
                notePeak(account);
            });
            return made;
        } catch (RuntimeException e) {
            if (area != null) {
                area.space.close();
                if (area.stripes != null) {
                    engine.scratch.release(area.stripes, List.of());
                }
            }
            engine.monitor.run(() -> engine.limits.claim(account, -pages, inScratch));
            throw e;
        }
    }

    private Area newArea(Account account, String name, Space space) {
        return new Area(
                account, name, space, Long.numberOfTrailingZeros(engine.platform.pageSize()), engine.sides.size());
    }

    private void register(Area area) {
        requireOpen(area.account);
        Mappings mappings = engine.residency.mappings;
        if (mappings.full()) {
            throw new TierMemException(
                    Reason.NO_CAPACITY,
                    "No mappings are left for " + area.name + "; use fewer, larger regions, or raise vm.max_map_count");
        }
        areas.add(area);
        mappings.book(area, 1);
    }

    /** Returns a tenant's bytes in mapped files and scratch. */
    long fileBytes(Account account) {
        return account.mappedBytes + account.scratch.used * engine.platform.pageSize();
    }

    /** Counts a change in a tenant's mapped files or KV folders. */
    void countFiles(Account account, long bytes) {
        account.mappedBytes += bytes;
        notePeak(account);
    }

    private void notePeak(Account account) {
        account.peakFileBytes = Math.max(account.peakFileBytes, fileBytes(account));
        peakFileBytes = Math.max(
                peakFileBytes,
                engine.accounts.stream().mapToLong(this::fileBytes).sum());
    }

    /** Closes a region. If it waits, then its memory is back on return, unless a lease holds it. */
    void close(Area area, boolean wait) {
        Signal quiet = engine.platform.newSignal();
        synchronized (area) {
            if (area.closed) {
                return;
            }
            if (area.arena != null) {
                area.arena.close(); // Throws, changing nothing, while a native call holds one of its segments.
            }
            engine.monitor.run(() -> {
                area.closed = true;
                closing.put(area, quiet);
                engine.retire(area, () -> new IllegalStateException("The region " + area.name + " was closed"));
            });
        }
        try {
            if (wait) {
                quiet.await(engine.options.timeoutNanos());
            }
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt(); // The last transfer finishes the job.
        }
    }

    /** Closes a tenant and all that it owns. */
    void close(Account account) {
        List<Area> open = engine.monitor.get(() -> {
            if (!account.closed) {

                account.closed = true;
                account.scratch.guaranteed = 0;
                engine.pools.forEach(pool -> account.share(pool).guaranteed = 0);
                engine.sides.reversed().forEach(side -> side.scheduler.removeAll(account));
                leaving.add(account);
            }
            return areas.stream().filter(area -> area.account.equals(account)).toList();
        });
        boolean first = open.stream().anyMatch(area -> !area.closed);
        Failures.forEach(open, area -> close(area, true));
        // Only now, since a transfer pins its source too.
        engine.monitor.run(() -> {
            if (first && Arrays.stream(pinned(account)).sum() > 0) {
                LOG.warn("Closed with leases open on {}; that memory is freed when they close", describePins());
            }
        });
    }

    boolean closing() {
        return !closing.isEmpty();
    }

    /** Removes the closed regions and tenants that nothing uses any more. */
    void step() {
        closing.entrySet().removeIf(entry -> {
            Area area = entry.getKey();
            if (area.moving > 0) {
                return false;
            } else if (area.pages().anyMatch(Page::pinned)) {
                entry.getValue().fire();
                return false;
            }
            if (!area.unmapped) {
                unmap(area);
            }
            if (area.moving == 0) {
                remove(area, entry.getValue());
            }
            return area.moving == 0;
        });
        leaving.removeIf(account -> {
            boolean gone = account.committed + account.scratch.used == 0
                    && areas.stream().noneMatch(area -> area.account.equals(account));
            if (gone) {
                engine.accounts.remove(account);
                departed.absorb(account);
            }
            return gone;
        });
        if (root.closed && engine.accounts.isEmpty() && !platformClosed) {
            platformClosed = true;
            engine.platform.close();
        }
    }

    /** Removes a region's addresses and frees its frames: at once if that is quick, and otherwise in a job. */
    private void unmap(Area area) {
        area.unmapped = true;
        List<DeviceSpace> onDevices = area.takeDeviceSpaces();
        List<Page> pages = area.pages().filter(Page::installed).toList();
        Runnable free = engine.residency.abandon(area, pages);
        Runnable work = () -> {
            area.space.close();
            onDevices.forEach(DeviceSpace::close);
            pages.stream()
                    .filter(page -> page.onHost() && !area.reusesMemory())
                    .forEach(page -> page.pool().store.release(page.frame));
        };
        if (onDevices.isEmpty() && pages.size() <= MOST_UNDER_LOCK) {
            work.run();
            free.run();
        } else {
            cleanUp(work, free, () -> {});
        }
    }

    private void remove(Area area, Signal done) {
        areas.remove(area);
        engine.residency.mappings.book(area, -1);
        Stripes stripes = area.stripes;
        if (stripes == null || area.pageCount() == 0) {
            area.account.mappedBytes -= area.writable() ? 0 : area.space.byteSize();
            area.account.committed -= area.writable() && !area.discardable() && !area.parked ? area.pageCount() : 0;
            done.fire();
            return;
        }
        List<Slot> moved = area.pages()
                .map(page -> page.content.moved)
                .filter(Objects::nonNull)
                .toList();
        cleanUp(
                () -> engine.scratch.release(stripes, moved),
                () -> engine.limits.claim(area.account, -area.pageCount(), true),
                done::fire);
    }

    /** Does slow work in a job, then the bookkeeping under the lock, and last what tells the closer. */
    private void cleanUp(Runnable work, Runnable books, Runnable last) {
        engine.platform.submit(null, null, false, () -> {
            try {
                work.run();
            } catch (RuntimeException e) {
                LOG.warn("Some of a closed region stays taken until the runtime closes: {}", e.getMessage());
            }
            engine.monitor.run(books);
            last.run();
        });
    }

    /** Counts the pinned frames of one tenant, or of all, by pool. */
    long[] pinned(@Nullable Account tenant) {
        long[] counts = new long[engine.pools.size()];
        for (Area area : areas) {
            if (tenant == null || area.account.equals(tenant)) {
                area.forEachPage(page -> {
                    if (page.pool != null && page.pinned()) {
                        counts[page.pool.number]++;
                    }
                });
            }
        }
        return counts;
    }

    private Stream<Page> pages() {
        return areas.stream().flatMap(Area::pages);
    }

    /** Names the regions with the most pinned bytes. */
    String describePins() {
        Map<String, Long> pins = pages().filter(Page::pinned)
                .collect(Collectors.groupingBy(this::describe, LinkedHashMap::new, Collectors.counting()));
        String named = pins.entrySet().stream()
                .sorted(Map.Entry.comparingByValue(Comparator.reverseOrder()))
                .limit(MOST_NAMED)
                .map(entry -> engine.size(entry.getValue()) + " of " + entry.getKey())
                .collect(Collectors.joining(", "));
        return pins.isEmpty() ? "nothing" : named + (pins.size() > MOST_NAMED ? " and more" : "");
    }

    private String describe(Page page) {
        Account account = page.area.account;
        return page.area.name
                + (account.equals(root) ? "" : " (tenant " + account.name + ")")
                + (page.onHost() ? "" : " in " + engine.sides.get(page.side).tiers());
    }
}
