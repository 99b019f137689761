package io.tiermem.core.kv;

import io.tiermem.api.Device;
import io.tiermem.core.kv.memory.Frame;
import io.tiermem.core.page.Access;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.region.HbmRoom;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * The HBM that one sequence has reserved. With GPUs a frame is whole pages, so no two frames share one, and a frame that
 * several sequences have counts once. The cache's lock guards it.
 */
final class DeviceFrames {
    final HbmRoom room;

    private final Device device;
    private final long framePages;
    private Set<Frame> reserved = Set.of();
    private long bookedPages;
    private boolean lackedHostFrames;

    DeviceFrames(Device device, HbmRoom room, long framePages) {
        this.device = device;
        this.room = room;
        this.framePages = framePages;
    }

    /** Returns an empty reservation on the same device. */
    DeviceFrames sibling() {
        return new DeviceFrames(device, room, framePages);
    }

    void requireFits(int blocks, String what) {
        room.requireFits(blocks * framePages, what);
    }

    /**
     * Books room for the frames that the sequence is about to take, if the host has them. Those that it is going to
     * share are among them. If this returns true, {@link #follow} must come next.
     */
    boolean tryBook(boolean fitsOnHost, int blocks, List<Frame> shared) {
        lackedHostFrames = !fitsOnHost;
        if (lackedHostFrames) {
            return false;
        }
        long pages = (blocks - room.countReserved(ranges(shared))) * framePages;
        boolean booked = room.tryBook(pages);
        bookedPages = booked ? pages : 0;
        return booked;
    }

    /** Returns whether the last attempt failed on the host. One that is held up by the queue makes no attempt. */
    boolean lackedHostFrames() {
        return lackedHostFrames;
    }

    /** Makes the reservation cover exactly some frames, and returns whether it gave up any. */
    boolean follow(List<Frame> frames) {
        Set<Frame> before = reserved;
        reserved = new LinkedHashSet<>(frames);
        List<PageRange> added = rangesOutside(reserved, before);
        List<PageRange> removed = rangesOutside(before, reserved);
        if (!added.isEmpty() || !removed.isEmpty() || bookedPages > 0) {
            room.exchange(added, removed, bookedPages);
            bookedPages = 0;
        }
        return !removed.isEmpty();
    }

    /** Returns whether the sequence could move to a frame without needing more of the device. */
    boolean mayShare(Frame frame) {
        return room.holds(frame.range(Access.READ));
    }

    /**
     * Brings frames to the device under one lease, slab by slab, since only pages of one slab share a copy. Call it
     * without the lock.
     */
    void load(List<Frame> frames) {
        if (!frames.isEmpty()) {
            var bySlab = ranges(frames).stream()
                    .collect(Collectors.groupingBy(range -> range.region, LinkedHashMap::new, Collectors.toList()));
            device.lease(bySlab.values().stream().flatMap(List::stream).toList())
                    .close();
        }
    }

    private static List<PageRange> rangesOutside(Set<Frame> frames, Set<Frame> others) {
        return ranges(frames.stream().filter(frame -> !others.contains(frame)).toList());
    }

    private static List<PageRange> ranges(Collection<Frame> frames) {
        return frames.stream().map(frame -> frame.range(Access.READ)).toList();
    }
}
