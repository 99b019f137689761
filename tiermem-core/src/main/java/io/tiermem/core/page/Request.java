package io.tiermem.core.page;

import java.util.EnumSet;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A lease that is not yet granted. The runtime's lock guards it. */
public final class Request {
    /** What keeps a request in the queue. */
    public enum Obstacle {
        /** There are too few frames that it may take. */
        FRAMES,
        /** A lease on another side conflicts with it. */
        OTHER_SIDE,
        /** An earlier request has been passed over for long, and now goes first. */
        EARLIER_REQUEST
    }

    public final Account account;
    final int side;
    final List<PageRange> ranges;
    final List<Page> pages;

    /** The pages whose transfers it started itself. */
    final Set<Page> fetching = new HashSet<>();

    /** Its place in the order of arrival, among the requests of all sides. */
    long number;

    long arrivedAt;

    /** Whether the runtime made it for itself. Such a lease closes at once, so it never has to give way. */
    boolean internal;

    /** Whether it holds its pins, and a frame for each missing page. */
    boolean admitted;

    @Nullable
    LeaseQueue queue;

    /** The page whose next transfer will have it looked at again. */
    @Nullable
    Page awaited;

    /** How many pages it could not find frames for, when it last tried. */
    int lacking;

    /** Whether it has lacked frames while under its own quota, so that other tenants' leases are in its way. */
    boolean needsSharedFrames;

    /** How many of its pages, counted from the first, are known to be ready. */
    int arrived;

    /** How often it has started again because room could not be made. */
    int retries;

    private final Map<Page, Access> access;
    private final Consumer<Request> onEnd;
    private final Set<Obstacle> met = EnumSet.noneOf(Obstacle.class);
    private @Nullable Obstacle lastObstacle;
    private boolean blocked;
    private long unblockedAt;
    private volatile boolean ended;
    private @Nullable RuntimeException failure;

    /** Makes a request that calls {@code onEnd}, under the lock, when it is granted or has failed. */
    public Request(Account account, int side, List<PageRange> ranges, Consumer<Request> onEnd) {
        this.account = account;
        this.side = side;
        this.ranges = ranges;
        this.onEnd = onEnd;
        access = PageRange.pages(side, ranges);
        pages = List.copyOf(access.keySet());
    }

    public List<Page> pages() {
        return pages;
    }

    /** Returns whether all its pages are reserved, so that it takes no frame which another request could have. */
    boolean reserved() {
        return pages.stream().allMatch(Page::reserved);
    }

    boolean wants(@Nullable Page page) {
        return access.containsKey(page);
    }

    /** Returns whether it wants a page and all that would leave with it. */
    boolean wantsAllWith(Page page) {
        return page.leavesWith().stream().allMatch(this::wants);
    }

    Access access(Page page) {
        return Objects.requireNonNull(access.get(page));
    }

    void blockedBy(Obstacle obstacle) {
        met.add(obstacle);
        lastObstacle = obstacle;
        blocked = true;
    }

    boolean hasMet(Obstacle obstacle) {
        return met.contains(obstacle);
    }

    /** Notes that it now waits for nothing but transfers. */
    void unblocked(long now) {
        unblockedAt = blocked ? now : unblockedAt;
        blocked = false;
    }

    /** Returns what has kept it in the queue, or null if it has spent most of its time waiting for transfers. */
    public @Nullable Obstacle mainObstacle(long now) {
        return blocked || unblockedAt - arrivedAt > now - unblockedAt ? lastObstacle : null;
    }

    /** Gives up its pins, if it has them. */
    void retreat() {
        if (admitted) {
            ranges.forEach(range -> range.unpin(side));
        }
        admitted = false;
        arrived = 0;
    }

    void end(@Nullable RuntimeException failure) {
        this.failure = failure;
        ended = true;
        onEnd.accept(this);
    }

    public boolean ended() {
        return ended;
    }

    /** Counts its pages that need frames beyond those which writable memory has claimed, or 0 once it has frames. */
    public long unclaimedPages() {
        return admitted || ended
                ? 0
                : pages.stream().filter(page -> !page.region.claimsFrames()).count();
    }

    boolean starved() {
        return lacking > 0;
    }

    public @Nullable RuntimeException failure() {
        return failure;
    }
}
