package io.tiermem.core.page;

import io.tiermem.api.TierMemException;
import io.tiermem.core.page.Account.Share;
import io.tiermem.core.sync.Monitor;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Lazy write-back from a device. A dirty page cannot leave it, so when the device needs frames, the least wanted dirty
 * pages are read on the host, by leases that close as soon as they are granted. That leaves them clean on the device.
 */
final class Drain {
    private static final int MOST = 8;

    private final Monitor monitor;
    private final Placement device;
    private final Demands waiting;
    private final Trimmer trimmer;
    private final Demands host;
    private final Map<Page, Request> running = new LinkedHashMap<>();
    private @Nullable Run lastRun;

    Drain(Monitor monitor, Placement device, Demands waiting, Trimmer trimmer, Demands host) {
        this.monitor = monitor;
        this.device = device;
        this.waiting = waiting;
        this.trimmer = trimmer;
        this.host = host;
    }

    void step(boolean overLimit) {
        List<Request> starved = waiting.starved();
        boolean shrinking = overLimit && !trimmer.stuck();
        int wanted = shrinking
                ? MOST
                : Math.min(
                        MOST,
                        starved.stream().mapToInt(request -> request.lacking).sum());
        for (Map.Entry<Page, Request> entry : new LinkedHashMap<>(running).entrySet()) {
            if (wanted == 0 || (entry.getKey().pinned() && !entry.getValue().admitted)) {
                host.cancel(entry.getValue(), new CancellationException());
            }
        }
        Predicate<Share> among = share -> (shrinking && Trimmer.over(share))
                || starved.stream().anyMatch(request -> Placement.yields(share, request.account));
        Predicate<Page> suitable = page -> page.dirty()
                && page.region.usable()
                && !running.containsKey(page)
                && starved.stream().noneMatch(request -> request.wantsAllWith(page));
        for (Page page; running.size() < wanted && (page = next(among, suitable)) != null; ) {
            start(page);
        }
    }

    /** Returns the next page to write back. A run leaves only when all of it is clean, so it finishes one first. */
    private @Nullable Page next(Predicate<Share> among, Predicate<Page> suitable) {
        for (Page page : lastRun == null ? List.<Page>of() : lastRun.pages) {
            if (page.state == Page.State.PRESENT && !page.pinned() && among.test(page.share()) && suitable.test(page)) {
                return page;
            }
        }
        Page page = device.choose(Placement.ANY, among, suitable);
        lastRun = page == null ? null : page.run;
        if (page != null) {
            device.residency.refreshGatesAndShelf(page);
        }
        return page;
    }

    private void start(Page page) {
        List<PageRange> range = List.of(new PageRange(page.region, page.offset(), 1, Access.READ));
        var request = new Request(page.region.account, Page.HOST, range, ended -> {
            running.remove(page);
            monitor.requestStep();
            if (ended.failure() == null) {
                ended.retreat();
            } else if (ended.failure() instanceof TierMemException why) {
                waiting.failAll(Request::starved, () -> why);
                trimmer.giveUp(why);
            }
        });
        running.put(page, request);
        host.addInternal(request);
        monitor.requestStep();
    }
}
