package io.tiermem.core.page;

import io.tiermem.core.page.Content.Home;
import io.tiermem.core.page.Page.State;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * The protocol between the copies of a page, one on each side, and its home. docs/devices.md has the state table. All
 * of it runs under the runtime's lock, and it keeps three invariants:
 *
 * <ol>
 *   <li>While a side has a write pin, no other side has any pin, except during a {@linkplain #writeInPlace write in
 *       place}.
 *   <li>Every copy that is not blank holds the bytes written last, or is on its way to.
 *   <li>While the home is stale, some copy holds those bytes and cannot be dropped.
 * </ol>
 *
 * <p>Leases on resident pages take no lock, so the first two rest on the gates: a gate is open only while a pin through
 * it would break neither, and a side that joins shuts the gates of the others first.
 */
final class Coherence {
    private Coherence() {}

    /** Returns whether a copy may be pinned for reading without the lock. */
    static boolean readGate(Page page) {
        return page.readable() && !page.blank && noOther(page, Page::writePinned);
    }

    /** Returns whether it may be pinned for writing without the lock: the write would change no state. */
    static boolean writeGate(Page page) {
        return readGate(page)
                && page.state == State.PRESENT
                && page.content.home == Home.STALE
                && noOther(page, other -> other.state != State.ABSENT && !other.blank);
    }

    /**
     * Prepares for a lease or a prefetch by shutting the gates of other sides that it conflicts with. Returns false if
     * it has to wait for their leases or transfers. A gate that is left shut opens again at that side's next lease.
     */
    static boolean tryJoin(Page page, boolean write) {
        return noOther(page, other -> write ? inTransit(other) || !other.tryShut() : !other.tryShutWrites());
    }

    /** Returns whether a write that has joined can be granted: no transfer is using the other copies. */
    static boolean mayWrite(Page page) {
        return page.state == State.PRESENT && noOther(page, other -> inTransit(other) || other.pinned());
    }

    private static boolean inTransit(Page copy) {
        return !copy.blank && copy.state != State.ABSENT && copy.state != State.PRESENT;
    }

    /** Grants a write: this copy becomes the only one. Each copy that it invalidates is passed on. */
    static void write(Page page, Consumer<Page> invalidated) {
        page.blank = false;
        page.content.home = Home.STALE;
        page.content.writer = page.side;
        for (Page other : page.content.copies) {
            if (other != null && !other.equals(page) && other.state == State.PRESENT) {
                other.blank = true;
                invalidated.accept(other);
            }
        }
    }

    /** Returns whether no transfer is using any copy. */
    static boolean atRest(Content content) {
        return Arrays.stream(content.copies).noneMatch(copy -> copy != null && inTransit(copy));
    }

    /**
     * Lets the runtime write bytes that no lease covers, while no transfer is using the page. The host's copy and the
     * copies under leases are pinned for writing and returned, and the caller must make the same change in each. The
     * others are invalidated. If there is no such copy, nothing changes.
     */
    static List<Page> writeInPlace(Content content, Consumer<Page> changed) {
        List<Page> current = Arrays.stream(content.copies)
                .filter(Objects::nonNull)
                .filter(copy -> copy.state == State.PRESENT && !copy.blank)
                .toList();
        List<Page> kept = new ArrayList<>(current);
        kept.removeIf(copy -> !copy.onHost() && copy.tryShut());
        if (!kept.isEmpty()) {
            content.home = Home.STALE;
            content.writer = kept.getFirst().side;
            kept.forEach(copy -> copy.pin(true));
            current.forEach(copy -> copy.blank = !kept.contains(copy));
            current.forEach(changed);
        }
        return kept;
    }

    /** Notes that the host's copy has been written home. */
    static void writtenHome(Page page) {
        page.content.home = Home.CURRENT;
    }

    /**
     * Returns whether dropping a copy could lose bytes. The host's copy is dirty until it has been written home. A
     * device's is dirty until the host, or another device that is not giving it up, has the bytes too. The device that
     * wrote them waits for the host: the loss of one that only read them must lose nothing.
     */
    static boolean dirty(Page page) {
        return page.content.home == Home.STALE
                && !page.blank
                && !page.region.closed
                && (page.onHost()
                        || noOther(
                                page,
                                other -> !other.blank
                                        && (other.onHost()
                                                ? other.installed()
                                                : other.readable() && page.side != page.content.writer)));
    }

    /** Returns whether a copy can be filled now. Otherwise the one that has the bytes is moving. */
    static boolean canFill(Page page) {
        return page.blank || page.content.home != Home.STALE || source(page, _ -> true) != null;
    }

    /**
     * Returns the copy from which to fill a page, or null for its home. In order of preference, that is a nearby
     * device's copy, the host's, the home if it is current, and any device's.
     */
    static @Nullable Page source(Page page, Predicate<Page> near) {
        if (page.blank || page.content.home == Home.ZEROS) {
            return null;
        }
        Page host = null;
        Page far = null;
        for (Page other : page.content.copies) {
            if (other == null || other.equals(page) || !other.readable() || other.blank) {
                continue;
            }
            if (other.onHost()) {
                host = other;
            } else if (!other.failedAsSource && near.test(other)) {
                return other;
            } else if (far == null || far.failedAsSource) {
                far = other;
            }
        }
        return host != null || page.content.home == Home.CURRENT ? host : far;
    }

    private static boolean noOther(Page page, Predicate<Page> test) {
        for (Page other : page.content.copies) {
            if (other != null && !other.equals(page) && test.test(other)) {
                return false;
            }
        }
        return true;
    }
}
