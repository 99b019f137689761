package io.tiermem.core.page;

import io.tiermem.api.spi.DeviceSpace;
import io.tiermem.api.spi.DeviceSpace.Piece;
import io.tiermem.api.spi.DeviceStore;
import io.tiermem.core.page.PageJobs.Job;
import io.tiermem.core.page.PageJobs.Reader;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The jobs that bring pages onto a device and take them off. */
final class DeviceJobs {
    private DeviceJobs() {}

    static DeviceStore store(Page page) {
        return (DeviceStore) page.ledger().store;
    }

    /** Puts one handle behind the pages of a run, in place of the memory that their frames may have. */
    static Job map(Run run) {
        Page first = run.pages.getFirst();
        DeviceStore store = store(first);
        return Job.copyingNothing(null, () -> {
            DeviceSpace space = first.region.reserveOn(first.side, store);
            run.pages.forEach(page -> store.release(page.frame));
            var _ = PageJobs.needingMemory(() -> {
                space.installRun(first.index, run.pages.size());
                return true;
            });
            run.pages.forEach(page -> page.mapped = true);
        });
    }

    /**
     * Fills pages of one region and tier from their other copies, which are all in one tier too. Between two devices it
     * takes a single page.
     */
    static Job copy(List<Page> pages, List<Page> sources, boolean demand) {
        Page first = pages.getFirst();
        Page source = sources.getFirst();
        Runnable work;
        if (first.onHost()) {
            work = () -> download(pages, first.region.onDevice(source.side), demand);
        } else if (source.onHost()) {
            work = () -> install(pages).upload(pieces(sources), demand);
        } else {
            work = () -> install(pages).copyFrom(first.index, first.region.onDevice(source.side), demand);
        }
        return Job.loading(first, source.ledger().store, (long) pages.size() << first.region.pageShift, work);
    }

    private static void download(List<Page> pages, DeviceSpace from, boolean demand) {
        for (Page page : pages) {
            var _ = PageJobs.memoryOf(page.ledger().frames(), page.frame);
        }
        from.download(pieces(pages), demand);
        for (Page page : pages) {
            page.region.space.install(page.index, page.ledger().frames(), page.frame);
            page.mapped = true;
        }
    }

    private static List<Piece> pieces(List<Page> onHost) {
        return onHost.stream()
                .map(page ->
                        new Piece(page.offset(), page.ledger().frames(), page.frame, 0, 1L << page.region.pageShift))
                .toList();
    }

    /** Fills a page from its home, or with zeros. */
    static Job fetch(Page page, @Nullable Reader home, boolean demand) {
        List<Page> one = List.of(page);
        return home == null
                ? Job.copyingNothing(store(page), () -> install(one).zero(page.index, demand))
                : Job.loading(
                        page, home.from(), home.bytes(), () -> home.toDevice().accept(install(one)));
    }

    /** Puts its own frame behind each page that has no memory yet, and returns their space. */
    private static DeviceSpace install(List<Page> pages) {
        Page first = pages.getFirst();
        DeviceSpace space = first.region.reserveOn(first.side, store(first));
        for (Page page : pages) {
            if (!page.mapped) {
                page.mapped = PageJobs.needingMemory(() -> {
                    space.install(page.index, page.frame);
                    return true;
                });
            }
        }
        return space;
    }

    /** Takes the memory from behind a page, or behind the whole of its run. */
    static Job vacate(Page page) {
        Run run = page.run;
        return Job.copyingNothing(null, () -> {
            DeviceSpace space = page.region.onDevice(page.side);
            if (run == null) {
                space.vacate(page.index);
            } else {
                space.vacateRun(run.pages.getFirst().index, run.pages.size());
            }
        });
    }
}
