package io.tiermem.core.page;

import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.spi.DeviceSpace;
import io.tiermem.api.spi.DeviceStore;
import io.tiermem.api.spi.FileSpace;
import io.tiermem.api.spi.Space;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The state of a region: its addresses and its page table on each side, and its home. */
public final class RegionState {
    /**
     * What kind of region it is.
     *
     * @param onDiscard if there is one, evicted pages lose their bytes, and it hears of each under the lock
     */
    public record Traits(
            Tier preferred,
            boolean lifelong,
            @Nullable Stripes stripes,
            @Nullable LongConsumer onDiscard) {
        public static final Traits FILE = new Traits(Tier.DRAM, false, null, null);
    }

    public final Account account;
    public final String name;
    public final Space space;
    final int pageShift;

    /** A mapped file's bytes and their lifetime. Writable memory has neither. */
    final @Nullable MemorySegment segment;

    public final @Nullable Arena arena;

    /** The home of writable memory. Without one, its pages have a claim on frames, unless it is discardable. */
    final @Nullable Stripes stripes;

    final Tier preferred;

    /** Whether it is an arena's, and so pinned for as long as it is in use. */
    final boolean lifelong;

    /** True once the allocator has released its long-lived pin on this region. */
    boolean pinReleased;

    /** Whether it is an arena's region that is idle for now, and so not counted as committed. */
    boolean parked;

    volatile boolean closed;

    /** Whether the removal of its addresses has begun. */
    boolean unmapped;

    /** Set once its bytes cannot be trusted, as when its file has changed. */
    volatile @Nullable TierMemException failure;

    /** How many transfers are using it. Its addresses stay until there are none. */
    int moving;

    final FramesAhead framesAhead = new FramesAhead();

    private final @Nullable LongConsumer onDiscard;
    private final PageTable[] tables;
    /** By side. The first job that needs one makes it. */
    private final AtomicReferenceArray<@Nullable DeviceSpace> devices;

    @SuppressWarnings("MustBeClosedChecker") // Closing the region closes the arena.
    RegionState(Account account, String name, Space space, Traits traits, int pageShift, int sides) {
        this.account = account;
        this.name = name;
        this.space = space;
        this.pageShift = pageShift;
        preferred = traits.preferred;
        lifelong = traits.lifelong;
        stripes = traits.stripes;
        onDiscard = traits.onDiscard;
        arena = space instanceof FileSpace ? Arena.ofShared() : null;
        segment = arena == null ? null : space.view(0, space.byteSize(), arena);
        devices = new AtomicReferenceArray<>(sides);
        tables = new PageTable[sides];
        Arrays.setAll(tables, side -> new PageTable(this, side, pageCount()));
    }

    boolean pinnedForLife() {
        return lifelong && !parked;
    }

    public boolean closed() {
        return closed;
    }

    public boolean writable() {
        return segment == null;
    }

    /** Returns whether its pages have no home but a frame. */
    public boolean claimsFrames() {
        return writable() && stripes == null && !discardable();
    }

    boolean discardable() {
        return onDiscard != null;
    }

    /** Tells the owner of a discardable region that a page has left memory. */
    void evicted(long page) {
        if (onDiscard != null) {
            onDiscard.accept(page);
        }
    }

    /**
     * Returns whether its frames keep their memory when it closes. Writable memory comes and goes, and making a frame
     * again is slow. A model should give its memory back.
     */
    boolean reusesMemory() {
        return writable() && !discardable();
    }

    public long pageCount() {
        return Math.ceilDiv(space.byteSize(), 1L << pageShift);
    }

    int sides() {
        return tables.length;
    }

    PageTable table(int side) {
        return tables[side];
    }

    /** Returns the pages touched so far, on every side. */
    Stream<Page> pages() {
        List<Page> pages = new ArrayList<>();
        forEachPage(pages::add);
        return pages.stream();
    }

    void forEachPage(Consumer<Page> visitor) {
        for (PageTable table : tables) {
            table.forEach(visitor);
        }
    }

    /** Returns its addresses on a device, reserving them if need be. It runs in a job. */
    DeviceSpace reserveOn(int side, DeviceStore device) {
        synchronized (devices) {
            if (devices.get(side) == null) {
                devices.set(side, device.reserve(space.byteSize(), (index, write) -> {
                    Page page = tables[side].find(index);
                    return page != null && (write ? page.writePinned() : page.pinned());
                }));
            }
            return onDevice(side);
        }
    }

    /** Returns its addresses on a device that has held one of its pages. */
    public DeviceSpace onDevice(int side) {
        return Objects.requireNonNull(devices.get(side));
    }

    /** Hands over its addresses on devices, to be closed. */
    List<DeviceSpace> takeDeviceSpaces() {
        return IntStream.range(0, sides())
                .mapToObj(side -> devices.getAndSet(side, null))
                .filter(Objects::nonNull)
                .toList();
    }

    /** Returns whether pages may still be fetched. */
    public boolean usable() {
        return !closed && failure == null;
    }

    public void requireUsable() {
        if (closed) {
            throw new IllegalStateException("The region " + name + " is closed");
        }
        if (failure != null) {
            throw new TierMemException(failure.reason(), String.valueOf(failure.getMessage()), failure);
        }
    }
}
