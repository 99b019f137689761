package io.tiermem.core.budget;

import io.tiermem.api.Tier;
import io.tiermem.api.spi.DeviceStore;
import io.tiermem.api.spi.FrameStore;
import io.tiermem.api.spi.Store;
import io.tiermem.core.policy.Heat;
import io.tiermem.core.sync.Monitor;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;

/** The ledger of one tier. A frame counts from the moment it is taken, before any transfer into it starts. */
public final class TierLedger {
    public final Store store;
    /** Tracks how hot pages are. The tiers of one side share it. */
    public final Heat heat;
    /** Its place among the runtime's ledgers. */
    public final int number;

    private final int spare;

    private final Monitor monitor;
    private int budget;

    /** The frames of the budget that are set aside for memory which is not the runtime's. */
    private long reserved;

    /** How many of its pages are on their way out with no next occupant, so that their frames will be free. */
    private int leaving;

    /** Whether an exchange is using the spare frame. */
    private boolean spareInUse;

    /** The frames whose memory is being returned to the system. Nobody may have them until that is done. */
    private final List<Integer> releasing = new ArrayList<>();

    private final BitSet taken = new BitSet();
    /** Free frames that still have memory. They are used first, and count against a budget that shrinks. */
    private final BitSet cached = new BitSet();

    /** The frames that are known to have memory. */
    private final BitSet backed = new BitSet();

    private int used;
    private int peak;

    public TierLedger(Monitor monitor, Store store, Heat heat, int number, int budget) {
        this.monitor = monitor;
        this.store = store;
        this.heat = heat;
        this.number = number;
        this.budget = budget;
        spare = spareFrames(store);
    }

    /** Returns how many frames of a tier's budget only an exchange of pages may take. */
    public static int spareFrames(Store store) {
        return store.tier() == Tier.CXL ? 1 : 0;
    }

    public int budget() {
        return budget;
    }

    public void setBudget(int frames) {
        monitor.assertHeld();
        budget = frames;
    }

    public long reserved() {
        return reserved;
    }

    /** Sets some frames of the budget aside. A negative count gives them back. */
    public void reserve(long frames) {
        monitor.assertHeld();
        reserved += frames;
    }

    /** Returns how many frames may have memory. */
    private int unreserved() {
        return (int) Math.max(0, budget - reserved);
    }

    /** Returns whether it is within its budget, and the system has got back all memory beyond that. */
    public boolean within() {
        return free() >= 0 && used + releasing.size() + cached.cardinality() <= unreserved();
    }

    /** Returns the store of a tier on the host. */
    public FrameStore frames() {
        return (FrameStore) store;
    }

    public Tier tier() {
        return store.tier();
    }

    public int used() {
        return used;
    }

    public int peak() {
        return peak;
    }

    /** Returns how many pages it may hold. */
    public int capacity() {
        return Math.max(0, unreserved() - spare);
    }

    /** Returns how many more pages it may hold, which is negative while it shrinks. */
    public int free() {
        return capacity() - used - releasing.size() + (spareInUse ? 1 : 0);
    }

    /** Returns how many frames will become free without anything more being decided. */
    public int freeing() {
        return leaving + releasing.size();
    }

    /** Adds 1 when a page begins to leave with no next occupant, and -1 when that departure has ended. */
    public void noteLeaving(int change) {
        monitor.assertHeld();
        leaving += change;
    }

    /** Returns whether an exchange could have the spare frame now. */
    public boolean hasSpare() {
        return used + releasing.size() < unreserved();
    }

    public void noteSpareInUse(boolean inUse) {
        monitor.assertHeld();
        spareInUse = inUse;
    }

    /** Takes the lowest free frame, so that pages fetched in order get frames in order, and their mappings merge. */
    public int take() {
        monitor.assertHeld();
        if (!hasSpare()) {
            throw new IllegalStateException("The " + tier() + " budget is spent");
        }
        int frame = cached.isEmpty() ? taken.nextClearBit(0) : cached.nextSetBit(0);
        cached.clear(frame);
        taken.set(frame);
        peak = Math.max(peak, ++used);
        return frame;
    }

    /**
     * Takes a frame back. Pass {@code keepMemory} only if the frame has held a page or is untouched; its memory may
     * then stay for the next user. Otherwise the memory is returned to the system.
     */
    public void give(int frame, boolean keepMemory) {
        monitor.assertHeld();
        if (!taken.get(frame)) {
            throw new IllegalStateException(tier() + " frame " + frame + " was given back twice");
        }
        taken.clear(frame);
        used--;
        if (!keepMemory || (backed.get(frame) && used >= unreserved())) {
            release(frame);
        } else if (backed.get(frame)) {
            cached.set(frame);
        }
    }

    /** Notes that a frame holds a page, so that it has memory. */
    public void noteBacked(int frame) {
        backed.set(frame);
    }

    private void release(int frame) {
        backed.clear(frame);
        taken.set(frame);
        releasing.add(frame);
        if (releasing.size() == 1) {
            Monitor.afterUnlock(this::returnMemory);
        }
    }

    /** Makes the system calls for the frames that are being released. One thread at a time does so. */
    private void returnMemory() {
        List<Integer> frames = monitor.read(() -> List.copyOf(releasing));
        try {
            frames.forEach(store::release);
            if (store instanceof DeviceStore device) {
                device.releaseSpares(); // A frame that was part of a run has its memory there.
            }
        } finally {
            monitor.run(() -> {
                frames.forEach(taken::clear);
                releasing.subList(0, frames.size()).clear();
                if (!releasing.isEmpty()) {
                    Monitor.afterUnlock(this::returnMemory);
                }
            });
        }
    }

    /** Returns the memory that a smaller budget no longer covers. */
    public void releaseExcess() {
        monitor.assertHeld();
        for (int excess = used + cached.cardinality() - unreserved(); excess > 0 && !cached.isEmpty(); excess--) {
            int frame = cached.length() - 1;
            cached.clear(frame);
            release(frame);
        }
    }

    /** Lowers the budget to the frames that have memory, after the system has refused more. */
    public void exhausted() {
        budget = (int) Math.min(budget, used + cached.cardinality() + reserved);
    }
}
