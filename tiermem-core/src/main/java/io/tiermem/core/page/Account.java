package io.tiermem.core.page;

import io.tiermem.core.budget.Quota;
import io.tiermem.core.budget.TierLedger;
import io.tiermem.core.budget.Traffic;
import io.tiermem.core.policy.Shelf;
import io.tiermem.core.policy.Shelves;
import java.util.List;
import java.util.function.Consumer;

/** What one tenant owns and has done. The runtime's lock guards it. */
public final class Account {
    /** Its frames in one tier. */
    public static final class Share extends Quota {
        final TierLedger ledger;
        final Shelves<Page> shelves;

        /** Frames promised to it that another share still holds. */
        int incoming;

        /** Frames that it holds and is giving up, other than to itself. */
        int outgoing;

        /** Frames that it holds or is promised for pages that are pinned for life. */
        int forLife;

        /** Pages that KV sequences have {@linkplain ReservedPages reserved}. */
        long forSequences;

        /** Whether it has borrowed frames that their owner is waiting for. Its gates stay shut meanwhile. */
        boolean recalled;

        Share(TierLedger ledger) {
            this.ledger = ledger;
            shelves = new Shelves<>(ledger.heat);
        }

        /** Sets some pages of it and of its tier aside. A negative count gives them back. */
        public void reserve(long pages) {
            addReserved(pages);
            ledger.reserve(pages);
        }

        public long forSequences() {
            return forSequences;
        }

        public boolean within() {
            return used() + incoming <= maximum();
        }

        boolean hasRoom() {
            return used() + incoming < maximum();
        }

        /** Returns what it will hold once the transfers that are decided on have ended. */
        long settled() {
            return used() + incoming - outgoing;
        }

        /** Visits its resident pages that are not moving. */
        void forEachPage(Consumer<Page> visitor) {
            for (Shelf shelf : Shelf.values()) {
                shelves.forEach(shelf, visitor);
            }
        }
    }

    public final String name;
    public final Quota scratch = new Quota();
    public final Traffic traffic = new Traffic();

    /** Its pages that have no home but a frame. */
    long committed;

    /** How many of those are slabs of KV caches, which can be given back. */
    private long slabPages;

    /** The size of its mapped files and KV folders. */
    long mappedBytes;

    long peakFileBytes;
    boolean closed;

    private final List<Share> shares;

    Account(String name, List<TierLedger> ledgers) {
        this.name = name;
        shares = ledgers.stream().map(Share::new).toList();
    }

    public Share share(TierLedger ledger) {
        return shares.get(ledger.number);
    }

    List<Share> shares() {
        return shares;
    }

    /** Returns the most pages that it may hold in some tiers. */
    public long limit(List<TierLedger> ledgers) {
        return ledgers.stream()
                .mapToLong(ledger -> Math.min(ledger.capacity(), share(ledger).maximum()))
                .sum();
    }

    /** Returns the most pages that it could hold in some tiers if nothing were reserved. */
    public long statedLimit(List<TierLedger> ledgers) {
        return ledgers.stream()
                .mapToLong(ledger -> Math.min(
                        Math.max(0, ledger.budget() - TierLedger.spareFrames(ledger.store)),
                        share(ledger).statedMaximum()))
                .sum();
    }

    public long guaranteed(List<TierLedger> ledgers) {
        return ledgers.stream().mapToLong(ledger -> share(ledger).guaranteed()).sum();
    }

    public long used(List<TierLedger> ledgers) {
        return ledgers.stream().mapToLong(ledger -> share(ledger).used()).sum();
    }

    public long committed() {
        return committed;
    }

    public long committedOutsideSlabs() {
        return committed - slabPages;
    }

    /** Notes that a KV cache has borrowed some pages, or with a negative count that it has given them back. */
    public void noteSlab(long pages) {
        slabPages += pages;
    }

    public boolean closed() {
        return closed;
    }

    public long peakFileBytes() {
        return peakFileBytes;
    }

    /** Books the home of some writable pages, in scratch or in frames. A negative count gives it back. */
    public void claim(long pages, boolean inScratch) {
        if (inScratch) {
            scratch.add(pages);
        } else {
            committed += pages;
        }
    }
}
