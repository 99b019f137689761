package io.tiermem.core.page;

import io.tiermem.api.Sizes;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.DeviceSpace;
import io.tiermem.api.spi.Platform;
import io.tiermem.api.spi.Signal;
import io.tiermem.api.spi.Space;
import io.tiermem.core.sync.Monitor;
import io.tiermem.core.transfer.Transfer;
import io.tiermem.core.transfer.TransferQueue;
import io.tiermem.core.transfer.Urgency;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.Executor;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * The regions of a runtime. A closed region keeps its addresses until its last lease and transfer have ended, so
 * nothing is ever unmapped under running code. The runtime's lock guards the table.
 */
public final class RegionTable {
    private static final int MOST_NAMED = 5;

    /** A region with up to this many resident pages is unmapped at once. A larger one is unmapped in a job. */
    private static final int MOST_PAGES_INLINE = 32;

    private final Platform platform;
    private final Monitor monitor;
    private final Accounts accounts;
    private final Pagers pagers;
    private final Residency residency;
    private final Scratch scratch;
    private final TransferQueue<RegionState> cleanUps;
    private final Set<RegionState> regions = new LinkedHashSet<>();

    /** Closed regions that are not yet gone, each with the signal that its closer waits for. */
    private final Map<RegionState, Signal> closing = new LinkedHashMap<>();

    public RegionTable(
            Platform platform,
            Monitor monitor,
            Accounts accounts,
            Pagers pagers,
            Residency residency,
            Scratch scratch) {
        this.platform = platform;
        this.monitor = monitor;
        this.accounts = accounts;
        this.pagers = pagers;
        this.residency = residency;
        this.scratch = scratch;
        cleanUps = new TransferQueue<>(monitor, Integer.MAX_VALUE);
    }

    /** Makes a region of some addresses, or throws. Call it without the lock. */
    public RegionState add(Account account, String name, Space space, RegionState.Traits traits) {
        int pageShift = Long.numberOfTrailingZeros(platform.pageSize());
        var region = new RegionState(
                account, name, space, traits, pageShift, pagers.all().size());
        monitor.run(() -> {
            accounts.requireOpen(account);
            if (residency.mappings.full()) {
                throw new TierMemException(
                        Reason.NO_CAPACITY,
                        "No mappings are left for " + name + "; use fewer, larger regions, or raise vm.max_map_count");
            }
            regions.add(region);
            residency.mappings.book(region, 1);
            accounts.countFiles(account, region.writable() ? 0 : space.byteSize());
        });
        return region;
    }

    public List<RegionState> ownedBy(Account account) {
        monitor.assertHeld();
        return regions.stream().filter(region -> region.account.equals(account)).toList();
    }

    public boolean isEmpty() {
        return regions.isEmpty();
    }

    /**
     * Keeps a region's addresses, for a read that bypasses its pages, until {@link #endRead}. Throws if it is closed.
     */
    public void beginRead(RegionState region) {
        monitor.assertHeld();
        region.requireUsable();
        region.moving++;
    }

    public void endRead(RegionState region) {
        monitor.assertHeld();
        region.moving--;
    }

    /** Closes a region. The signal fires once its memory is back, or only a lease holds it. */
    public void close(RegionState region, Signal done) {
        region.closed = true;
        closing.put(region, done);
        pagers.retire(region, () -> new IllegalStateException("The region " + region.name + " was closed"));
    }

    /** Removes the closed regions and tenants that nothing uses any more, and returns whether some regions are left. */
    public boolean step() {
        monitor.assertHeld();
        closing.entrySet().removeIf(entry -> tryRemove(entry.getKey(), entry.getValue()));
        accounts.removeClosed(account -> !ownedBy(account).isEmpty());
        return !closing.isEmpty();
    }

    private boolean tryRemove(RegionState region, Signal done) {
        if (region.moving > 0) {
            return false;
        } else if (region.pages().anyMatch(Page::pinned)) {
            Monitor.afterUnlock(done::fire);
            return false;
        } else if (!region.unmapped) {
            unmap(region);
            return false;
        }
        remove(region, done);
        return true;
    }

    /** Removes a region's addresses, and then frees its frames. */
    private void unmap(RegionState region) {
        region.unmapped = true;
        List<DeviceSpace> onDevices = region.takeDeviceSpaces();
        List<Page> pages = region.pages().filter(Page::installed).toList();
        Runnable freeFrames = residency.abandon(region, pages);
        Runnable work = () -> {
            region.space.close();
            onDevices.forEach(DeviceSpace::close);
            pages.stream()
                    .filter(page -> page.onHost() && !region.reusesMemory())
                    .forEach(page -> page.ledger().store.release(page.frame));
        };
        boolean quick = onDevices.isEmpty() && pages.size() <= MOST_PAGES_INLINE;
        cleanUp(quick ? Runnable::run : this::inJob, work, freeFrames);
    }

    private void remove(RegionState region, Signal done) {
        regions.remove(region);
        residency.mappings.book(region, -1);
        Stripes stripes = region.stripes;
        if (stripes == null || region.pageCount() == 0) {
            if (!region.writable()) {
                accounts.countFiles(region.account, -region.space.byteSize());
            } else if (!region.discardable() && !region.parked) {
                region.account.claim(-region.pageCount(), false);
            }
            Monitor.afterUnlock(done::fire);
            return;
        }
        List<Content.Slot> moved = region.pages()
                .filter(Page::onHost)
                .map(page -> page.content.onScratch.moved())
                .filter(Objects::nonNull)
                .toList();
        cleanUp(this::inJob, () -> scratch.release(stripes, moved), () -> {
            region.account.claim(-region.pageCount(), true);
            Monitor.afterUnlock(done::fire);
        });
    }

    private void inJob(Runnable work) {
        platform.submit(null, null, false, work);
    }

    private void cleanUp(Executor threads, Runnable work, Runnable books) {
        cleanUps.start(Urgency.BACKGROUND, Transfer.blocking(threads, work, failure -> {
            if (failure != null) {
                Monitor.afterUnlock(() -> LoggerFactory.getLogger("io.tiermem")
                        .warn(
                                "Some of a closed region stays taken until the runtime closes: {}",
                                failure.getMessage()));
            }
            books.run();
        }));
    }

    /** Counts the pinned frames of one tenant, or of all, by the number of their tier. */
    public long[] pinned(@Nullable Account tenant) {
        monitor.assertHeld();
        long[] counts = new long[accounts.ledgers.size()];
        for (RegionState region : tenant == null ? regions : ownedBy(tenant)) {
            region.forEachPage(page -> {
                if (page.ledger != null && page.pinned()) {
                    counts[page.ledger.number]++;
                }
            });
        }
        return counts;
    }

    /** Names the regions with the most pinned bytes. */
    public String describePins() {
        monitor.assertHeld();
        Map<String, Long> pins = regions.stream()
                .flatMap(RegionState::pages)
                .filter(Page::pinned)
                .collect(Collectors.groupingBy(this::describe, LinkedHashMap::new, Collectors.counting()));
        String named = pins.entrySet().stream()
                .sorted(Map.Entry.comparingByValue(Comparator.reverseOrder()))
                .limit(MOST_NAMED)
                .map(entry -> Sizes.format(entry.getValue() * platform.pageSize()) + " of " + entry.getKey())
                .collect(Collectors.joining(", "));
        return pins.isEmpty() ? "nothing" : named + (pins.size() > MOST_NAMED ? " and more" : "");
    }

    private String describe(Page page) {
        Account account = page.region.account;
        return page.region.name
                + (account.equals(accounts.root) ? "" : " (tenant " + account.name + ")")
                + (page.onHost() ? "" : " in " + pagers.all().get(page.side).tierNames());
    }
}
