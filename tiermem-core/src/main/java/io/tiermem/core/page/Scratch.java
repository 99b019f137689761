package io.tiermem.core.page;

import io.tiermem.api.Sizes;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Checksums;
import io.tiermem.api.spi.DeviceSpace;
import io.tiermem.api.spi.Drive;
import io.tiermem.core.budget.Extents;
import io.tiermem.core.page.Content.ScratchCopy;
import io.tiermem.core.page.Content.Slot;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * The homes of writable pages, on the scratch drives.
 *
 * <p>A region's slots are reserved when it is made, evenly over the drives that have room. A page may still be sent
 * elsewhere when it is written, if space can be had there: always after its slot has failed, and on its first write
 * with a likelihood that grows with how much slower its drive has been than the fastest.
 *
 * <p>Its own lock guards the slot books and is never held across I/O.
 */
public final class Scratch {
    /** A drive counts as slow once its writes take this many times as long as the fastest one's. */
    private static final double SLOW = 1.5;
    /** Even the slowest drive keeps this share of its pages, so that its recovery is noticed. */
    private static final double LEAST_KEPT = 0.05;

    private static final class Books {
        final Extents slots = new Extents();
        /** A moving average, or 0 before the first write. */
        double writeNanos;
        /** How many pages it should have passed on and has not. */
        double owed;

        long reserved;
    }

    /** In pages. The runtime's lock guards it. */
    private long budget;

    private final List<Drive> drives;
    private final List<Books> books;
    private final long pageSize;

    public Scratch(List<Drive> drives, long pageSize, long budget) {
        this.drives = drives;
        this.pageSize = pageSize;
        this.budget = drives.isEmpty() ? 0 : budget;

        books = drives.stream().map(_ -> new Books()).toList();
        books.forEach(book -> book.slots.give(0, Long.MAX_VALUE / pageSize));
    }

    public long budget() {
        return budget;
    }

    public void setBudget(long pages) {
        budget = pages;
    }

    public boolean present() {
        return !drives.isEmpty();
    }

    /** Returns the pages that the drives have free. */
    public long freePages() {
        return drives.stream().mapToLong(drive -> drive.freeBytes() / pageSize).sum();
    }

    Drive drive(Slot slot) {
        return drives.get(slot.drive());
    }

    /** Reserves the slots of a region, or throws with none reserved. */
    public Stripes reserve(long pages) {
        long[] room =
                drives.stream().mapToLong(drive -> drive.freeBytes() / pageSize).toArray();
        if (Arrays.stream(room).sum() < pages) {
            throw new TierMemException(
                    Reason.NO_CAPACITY,
                    "Cannot reserve " + Sizes.format(pages * pageSize) + " of scratch space: only "
                            + Sizes.format(Arrays.stream(room).sum() * pageSize) + " is free for "
                            + drives.stream().map(Drive::name).collect(Collectors.joining(" and "))
                            + "; free some, or add a folder");
        }
        long[] counts = spread(pages, room);
        var stripes = new Stripes(new long[counts.length], new long[counts.length]);
        try {
            for (int drive = 0; drive < counts.length; drive++) {
                if (counts[drive] > 0) {
                    stripes.starts[drive] = reserve(drive, counts[drive]);
                    stripes.counts[drive] = counts[drive];
                }
            }
        } catch (RuntimeException e) {
            release(stripes, List.of());
            throw e;
        }
        return stripes;
    }

    /** Divides pages evenly within the room. The emptiest drives get the odd ones, so small regions spread too. */
    private synchronized long[] spread(long pages, long[] room) {
        List<Integer> order = IntStream.range(0, room.length)
                .boxed()
                .sorted(Comparator.<Integer>comparingLong(drive -> Math.min(pages, room[drive]))
                        .thenComparingLong(drive -> -books.get(drive).reserved))
                .toList();
        long[] counts = new long[room.length];
        long left = pages;
        for (int i = 0; i < order.size(); i++) {
            counts[order.get(i)] = Math.min(room[order.get(i)], left / (order.size() - i));
            left -= counts[order.get(i)];
        }
        return counts;
    }

    private long reserve(int drive, long count) {
        long start;
        synchronized (this) {
            start = books.get(drive).slots.take(count);
            books.get(drive).reserved += count;
        }
        try {
            drives.get(drive).reserve(start, count);
        } catch (RuntimeException e) {
            forget(drive, start, count);
            throw e;
        }
        return start;
    }

    /** Gives back the slots of a region that was never used. */
    public void release(Stripes stripes) {
        release(stripes, List.of());
    }

    /** Gives back the slots of a region, and those that its pages moved to. */
    void release(Stripes stripes, List<Slot> moved) {
        for (int drive = 0; drive < drives.size(); drive++) {
            if (stripes.counts[drive] > 0) {
                release(drive, stripes.starts[drive], stripes.counts[drive]);
            }
        }
        moved.forEach(slot -> release(slot.drive(), slot.number(), 1));
    }

    private void release(int drive, long start, long count) {
        drives.get(drive).release(start, count);
        forget(drive, start, count);
    }

    private synchronized void forget(int drive, long start, long count) {
        books.get(drive).slots.give(start, count);
        books.get(drive).reserved -= count;
    }

    static Slot slot(Page page, ScratchCopy copy) {
        Slot moved = copy.moved();
        return moved != null
                ? moved
                : Objects.requireNonNull(page.region.stripes).slot(page.index);
    }

    /** Chooses the drive for a page's next write. */
    synchronized int destination(Page page) {
        ScratchCopy copy = page.content.onScratch;
        int home = slot(page, copy).drive();
        if (copy.slotFailed()) {
            return (home + 1) % drives.size();
        }
        int fastest = home;
        for (int drive = 0; drive < drives.size(); drive++) {
            double nanos = books.get(drive).writeNanos;
            fastest = nanos > 0 && nanos < books.get(fastest).writeNanos ? drive : fastest;
        }
        Books own = books.get(home);
        if (!copy.written() && own.writeNanos > SLOW * books.get(fastest).writeNanos) {
            own.owed += 1 - Math.max(LEAST_KEPT, books.get(fastest).writeNanos / own.writeNanos);
            if (own.owed >= 1) {
                own.owed--;
                return fastest;
            }
        }
        return home;
    }

    Drive drive(int number) {
        return drives.get(number);
    }

    synchronized void timed(int drive, long nanos) {
        Books book = books.get(drive);
        book.writeNanos = book.writeNanos == 0 ? nanos : book.writeNanos + (nanos - book.writeNanos) / 16;
    }

    /**
     * Reserves a slot for a page on a drive, if it needs a new one. Returns the state that the page's scratch copy will
     * have if the write fails.
     */
    ScratchCopy prepareWrite(Page page, ScratchCopy copy, int destination) {
        Slot old = slot(page, copy);
        if (!copy.slotFailed() && destination == old.drive()) {
            return copy.failedAt(copy.moved());
        }
        Slot moved;
        try {
            moved = new Slot(destination, reserve(destination, 1));
        } catch (TierMemException _) {
            return copy.failedAt(copy.moved()); // That drive has no room, so the page keeps its reserved slot.
        }
        if (copy.moved() != null) {
            release(old.drive(), old.number(), 1);
        } else {
            drive(old).release(old.number(), 1); // The number stays with the region's stripes.
        }
        return copy.failedAt(moved);
    }

    ScratchCopy write(Page page, ScratchCopy prepared, MemorySegment frame) {
        Slot slot = slot(page, prepared);
        int checksum = Checksums.of(frame);
        drive(slot).write(slot.number(), frame);
        return new ScratchCopy(prepared.moved(), checksum, true, false);
    }

    void read(Page page, ScratchCopy copy, MemorySegment frame) {
        Slot slot = slot(page, copy);
        drive(slot).read(slot.number(), frame);
        verify(page, copy, Checksums.of(frame));
    }

    void read(Page page, ScratchCopy copy, DeviceSpace space, boolean demand) {
        Slot slot = slot(page, copy);
        verify(page, copy, space.read(page.index, drive(slot), slot.number(), demand));
    }

    private void verify(Page page, ScratchCopy copy, int checksum) {
        if (checksum != copy.checksum()) {
            Slot slot = slot(page, copy);
            throw new TierMemException(
                    Reason.DAMAGED,
                    "The page at offset " + slot.number() * pageSize + " of "
                            + drive(slot).name()
                            + " fails its checksum, so " + Sizes.format(pageSize) + " from byte "
                            + page.index * pageSize
                            + " of " + page.region.name + " are lost; overwrite them, and check the drive");
        }
    }
}
