package io.tiermem.core.page;

import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.DeviceSpace;
import io.tiermem.api.spi.DeviceSpace.Piece;
import io.tiermem.api.spi.FileSpace;
import io.tiermem.api.spi.FrameStore;
import io.tiermem.api.spi.Place;
import io.tiermem.api.spi.Platform;
import io.tiermem.core.events.Events;
import io.tiermem.core.sync.Monitor;
import io.tiermem.core.transfer.Transfer;
import io.tiermem.core.transfer.TransferQueue;
import io.tiermem.core.transfer.Urgency;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * Copies bytes into pages that one device has mapped already, so no copy makes a mapping call. What the host holds goes
 * in one batch for each of its tiers, and the rest is read from its file. The runtime's lock guards it.
 */
public final class DeviceCopies {
    /** A job of up to this many pages keeps a link busy, and holds up the next one only briefly. */
    public static final int BATCH_PAGES = 8;

    /**
     * Two ranges of one size.
     *
     * @param source part of a mapped file, or memory that is pinned on the host
     * @param target part of a discardable region
     */
    public record Copy(PageRange source, PageRange target) {}

    /** The copies of one call, which end together. */
    private final class Call {
        final List<Page> pinned = new ArrayList<>();
        final List<RegionState> regions = new ArrayList<>();
        final Consumer<@Nullable TierMemException> ended;
        int jobs;

        @Nullable
        TierMemException failure;

        Call(Consumer<@Nullable TierMemException> ended) {
            this.ended = ended;
        }

        void pin(Page page) {
            page.pin(false);
            pinned.add(page);
        }

        void jobEnded(@Nullable TierMemException why) {
            failure = failure == null ? why : failure;
            if (--jobs == 0) {
                pinned.forEach(page -> page.unpin(false));
                regions.forEach(table::endRead);
                ended.accept(failure);
            }
        }
    }

    /** The pieces that go from one tier of the host into one region. */
    private record Route(FrameStore from, RegionState to) {}

    public final int side;
    private final Platform platform;
    private final Pagers pagers;
    private final RegionTable table;
    private final TransferQueue<Copy> jobs;

    public DeviceCopies(Platform platform, Monitor monitor, Pagers pagers, RegionTable table, int side) {
        this.platform = platform;
        this.pagers = pagers;
        this.table = table;
        this.side = side;
        jobs = new TransferQueue<>(monitor, Integer.MAX_VALUE, platform::finish);
    }

    /** Returns whether all the pages of a target are mapped on the device. */
    public boolean mapped(PageRange target) {
        return resident(side, target);
    }

    /** Returns whether all of a source can be copied without reading its file. */
    public static boolean onHost(PageRange source) {
        return resident(Page.HOST, source);
    }

    private static boolean resident(int side, PageRange range) {
        return LongStream.range(range.firstPage, range.endPage).allMatch(index -> resident(side, range, index) != null);
    }

    private static @Nullable Page resident(int side, PageRange range, long index) {
        Page page = range.region.table(side).find(index);
        return page != null && page.readable() && !page.blank ? page : null;
    }

    /**
     * Starts some copies, none of them empty, whose targets are {@linkplain #mapped mapped}. Their pages stay until
     * {@code ended} runs, under the lock. If a region is closed or has failed, this throws and starts nothing.
     */
    public void start(List<Copy> copies, Urgency urgency, Consumer<@Nullable TierMemException> ended) {
        var call = new Call(ended);
        copies.forEach(copy -> call.regions.addAll(List.of(copy.source.region, copy.target.region)));
        call.regions.forEach(RegionState::requireUsable);
        call.regions.forEach(table::beginRead);
        Map<Route, List<Piece>> uploads = new LinkedHashMap<>();
        for (Copy copy : copies) {
            for (long index = copy.target.firstPage; index < copy.target.endPage; index++) {
                call.pin(Objects.requireNonNull(resident(side, copy.target, index)));
            }
            divide(copy, call, urgency, uploads);
        }
        uploads.forEach((route, pieces) -> {
            long bytes = pieces.stream().mapToLong(Piece::byteSize).sum();
            Runnable upload = () -> route.to.onDevice(side).upload(pieces, urgency == Urgency.DEMAND);
            submit(call, copies.getFirst().source, route.from, bytes, urgency, upload);
        });
    }

    /** Adds the pieces that the host holds to the uploads, and starts to read each gap between them. */
    private void divide(Copy copy, Call call, Urgency urgency, Map<Route, List<Piece>> uploads) {
        PageRange source = copy.source;
        long covered = 0;
        for (long index = source.firstPage; index < source.endPage; index++) {
            Page page = resident(Page.HOST, source, index);
            if (page != null) {
                long from = Math.max(0, page.offset() - source.offset);
                read(copy, covered, from, call, urgency);
                covered = Math.min(source.byteSize(), page.offset() + platform.pageSize() - source.offset);
                call.pin(page);
                FrameStore store = page.ledger().frames();
                long inFrame = source.offset + from - page.offset();
                uploads.computeIfAbsent(new Route(store, copy.target.region), _ -> new ArrayList<>())
                        .add(new Piece(copy.target.offset + from, store, page.frame, inFrame, covered - from));
            }
        }
        read(copy, covered, source.byteSize(), call, urgency);
    }

    private void read(Copy copy, long from, long to, Call call, Urgency urgency) {
        if (from < to) {
            var gap = (PageRange) copy.source.slice(from, to - from);
            var file = (FileSpace) gap.region.space;
            DeviceSpace space = copy.target.region.onDevice(side);
            Runnable read = () ->
                    space.read(copy.target.offset + from, file, gap.offset, gap.byteSize(), urgency == Urgency.DEMAND);
            submit(call, gap, file, gap.byteSize(), urgency, read);
        }
    }

    private void submit(Call call, PageRange source, Place from, long bytes, Urgency urgency, Runnable work) {
        boolean demand = urgency == Urgency.DEMAND;
        Place device = platform.devices().get(side - 1);
        RegionState region = source.region;
        var subject = new Events.Subject(region.account.name, region.name, source.offset);
        Events.Span migration = Events.migration(platform, subject, from, device, bytes, demand);
        call.jobs++;
        jobs.start(urgency, Transfer.blocking(job -> platform.submit(from, device, bytes, demand, job), work, why -> {
            Monitor.afterUnlock(() -> migration.end(why));
            if (why == null) {
                region.account.traffic.countTransfer(from.tier(), Tier.HBM, bytes);
            } else {
                Monitor.afterUnlock(() -> Events.fault(subject, from, device, why));
                if (why.reason() == Reason.FILE_CHANGED) {
                    pagers.fail(region, why);
                }
            }
            call.jobEnded(why);
        }));
    }
}
