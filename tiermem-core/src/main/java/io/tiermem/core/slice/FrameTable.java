package io.tiermem.core.slice;

import io.tiermem.core.block.BlockTable;
import io.tiermem.core.slice.policy.Usage;
import io.tiermem.core.sync.Monitor;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.SequencedMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** The frames of a cache, by slice, by position and by size, and the usage of slices that have left. */
final class FrameTable {
    /** Enough for every expert of a model, however few of them fit. */
    private static final int LEAST_REMEMBERED = 1 << 17;

    private final long pageSize;
    private final FrameSizes sizes;
    private final Slabs slabs;
    private final BlockTable<SliceKey, Frame> byKey;
    private final NavigableMap<Long, Frame> byPosition = new TreeMap<>();
    private final Map<Integer, List<Frame>> byClass = new HashMap<>();
    private final SequencedMap<SliceKey, Usage> departed = new LinkedHashMap<>();
    private long bytes;

    FrameTable(Monitor monitor, long pageSize, FrameSizes sizes, Slabs slabs, BlockTable.Listener<Frame> listener) {
        byKey = new BlockTable<>(monitor, listener);
        this.pageSize = pageSize;
        this.sizes = sizes;
        this.slabs = slabs;
    }

    @Nullable
    Frame find(SliceKey key) {
        return byKey.get(key);
    }

    /** Returns the usage of a slice, whether or not it has a frame. */
    Usage usage(SliceKey key) {
        Frame frame = byKey.get(key);
        return frame != null ? frame.usage : departed.computeIfAbsent(key, _ -> new Usage());
    }

    /** Gives a slice a frame at some free positions. */
    Frame add(SliceKey key, long position, long byteSize) {
        var frame = new Frame(key, usage(key), position, slabs.take(position, byteSize));
        List<Frame> peers = ofLikeSize(key);
        frame.index = peers.size();
        peers.add(frame);
        departed.remove(key);
        byKey.add(key, frame);
        byPosition.put(position, frame);
        bytes += byteSize;
        return frame;
    }

    void retain(Frame frame) {
        byKey.retain(frame);
    }

    void release(Frame frame) {
        byKey.release(frame);
    }

    void remove(Frame frame) {
        byKey.remove(frame);
    }

    /** Frees the positions of a frame that has left the table, and that nothing holds. */
    void free(Frame frame) {
        List<Frame> peers = ofLikeSize(frame.slice);
        Frame last = peers.getLast();
        peers.set(frame.index, last);
        last.index = frame.index;
        peers.removeLast();
        frame.index = -1;

        byPosition.remove(frame.position);
        slabs.free(frame.position, frame.memory.byteSize());
        bytes -= frame.memory.byteSize();
        departed.put(frame.slice, frame.usage);
        while (departed.size() > Math.max(LEAST_REMEMBERED, byKey.size())) {
            departed.pollFirstEntry();
        }
    }

    List<Frame> ofLikeSize(SliceKey key) {
        return byClass.computeIfAbsent(sizes.sizeClass(key), _ -> new ArrayList<>());
    }

    Collection<List<Frame>> sizeClasses() {
        return byClass.values();
    }

    /** Returns a view of the frames that touch a page. */
    Collection<Frame> onPage(long page) {
        long start = page * pageSize;
        Map.Entry<Long, Frame> before = byPosition.lowerEntry(start);
        long first = before != null && before.getValue().end() > start ? before.getKey() : start;
        return byPosition.subMap(first, start + pageSize).values();
    }

    List<Frame> all() {
        return List.copyOf(byPosition.values());
    }

    int size() {
        return byKey.size();
    }

    long bytes() {
        return bytes;
    }
}
