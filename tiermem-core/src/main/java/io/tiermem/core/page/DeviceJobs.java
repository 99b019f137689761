package io.tiermem.core.page;

import io.tiermem.api.Tier;
import io.tiermem.api.spi.DeviceSpace;
import io.tiermem.api.spi.DeviceStore;
import io.tiermem.api.spi.FrameStore;
import io.tiermem.api.spi.Place;
import io.tiermem.core.page.PageJobs.Job;
import io.tiermem.core.page.PageJobs.Reader;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The jobs that bring pages onto a device and take them off. */
final class DeviceJobs {
    private DeviceJobs() {}

    static DeviceStore store(Page page) {
        return (DeviceStore) page.ledger().store;
    }

    /** Fills a page from another copy. */
    static Job copy(Page page, Page source, boolean demand) {
        Place from = source.ledger().store;
        int frame = source.frame;
        return load(page, from, 1L << page.region.pageShift, space -> {
            if (from instanceof FrameStore host) {
                space.upload(page.index, host, frame, demand);
            } else {
                space.copyFrom(page.index, page.region.onDevice(source.side), demand);
            }
        });
    }

    /** Fills a page from its home, through the device's staging memory, or with zeros. */
    static Job fetch(Page page, @Nullable Reader home, boolean demand) {
        return home == null
                ? load(page, null, 0, space -> space.zero(page.index, demand))
                : load(page, home.from(), home.bytes(), space -> space.upload(page.index, home.fill(), demand));
    }

    private static Job load(Page page, @Nullable Place from, long bytes, Consumer<DeviceSpace> fill) {
        DeviceStore store = store(page);
        int frame = page.frame;
        Runnable work = () -> {
            DeviceSpace space = page.region.reserveOn(page.side, store);
            var _ = PageJobs.needingMemory(() -> {
                space.install(page.index, frame);
                return true;
            });
            page.unfilled = true;
            fill.accept(space);
            page.unfilled = false;
        };
        return new Job(
                from,
                store,
                bytes,
                work,
                PageJobs.ifSucceeded(() -> page.region.account.traffic.countTransfer(
                        from == null ? Tier.HBM : from.tier(), Tier.HBM, bytes)));
    }

    static Job vacate(Page page) {
        return Job.copyingNothing(null, () -> page.region.onDevice(page.side).vacate(page.index));
    }
}
