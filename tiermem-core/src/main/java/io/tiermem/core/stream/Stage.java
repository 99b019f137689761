package io.tiermem.core.stream;

import io.tiermem.api.TierMemException;
import io.tiermem.api.spi.Platform;
import io.tiermem.core.page.Access;
import io.tiermem.core.page.Account;
import io.tiermem.core.page.DeviceCopies;
import io.tiermem.core.page.DeviceCopies.Copy;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.page.RegionState;
import io.tiermem.core.region.Regions;
import io.tiermem.core.transfer.Urgency;
import java.util.HashSet;
import java.util.List;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** What the stage holds now, and the copies into it. */
final class Stage {
    private final DeviceCopies copies;
    private final long pageSize;

    /** The chunks that have arrived or are on their way, by position. */
    private final NavigableMap<Long, Chunk> contents = new TreeMap<>();

    private final Set<Chunk> arriving = new HashSet<>();
    final RegionState region;

    /** Makes the stage's region, so call it without the lock. It takes no memory until its pages are wanted. */
    Stage(Regions regions, Account account, DeviceCopies copies, long pages, long pageSize) {
        this.copies = copies;
        this.pageSize = pageSize;
        region = regions.allocateDiscardable(account, "a stream", Math.max(1, pages) * pageSize, this::discarded);
    }

    private void discarded(long page) {
        Chunk.within(contents, page * pageSize, (page + 1) * pageSize).clear();
    }

    PageRange range(long position, long byteSize) {
        return new PageRange(region, position, byteSize, Access.READ);
    }

    private PageRange target(Chunk chunk) {
        return range(chunk.position(), chunk.bytes().byteSize());
    }

    boolean holds(Chunk chunk) {
        return chunk.equals(contents.get(chunk.position())) && !arriving(chunk);
    }

    boolean arriving(Chunk chunk) {
        return arriving.contains(chunk);
    }

    boolean busy() {
        return arriving.size() >= Platform.QUEUE_DEPTH;
    }

    /** Returns whether a chunk's pages are mapped, and no other copy is writing its positions. */
    boolean open(Chunk chunk) {
        return copies.mapped(target(chunk)) && under(chunk).values().stream().noneMatch(arriving::contains);
    }

    private NavigableMap<Long, Chunk> under(Chunk chunk) {
        return Chunk.within(contents, chunk.position(), chunk.end());
    }

    /**
     * Starts to copy a chunk whose place is {@linkplain #open open}, or throws if its file is closed or has changed.
     * Even a copy that a step waits for is background work, so that a stream never stands in the way of other leases.
     */
    void copy(Chunk chunk, Consumer<@Nullable TierMemException> ended) {
        copies.start(List.of(new Copy(chunk.bytes().range(), target(chunk))), Urgency.BACKGROUND, failure -> {
            arriving.remove(chunk);
            if (failure != null) {
                contents.remove(chunk.position());
            }
            ended.accept(failure);
        });
        under(chunk).clear();
        contents.put(chunk.position(), chunk);
        arriving.add(chunk);
    }
}
