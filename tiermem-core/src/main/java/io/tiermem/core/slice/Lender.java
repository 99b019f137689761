package io.tiermem.core.slice;

import io.tiermem.api.TierMemException;
import io.tiermem.core.block.Load;
import io.tiermem.core.sync.Monitor;
import io.tiermem.core.transfer.Urgency;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;

/** The host's cache, as the device's cache above it sees it. The lock and the owner are the host's. */
record Lender(CachedSlices cache, Monitor monitor, SliceOwner owner, FrameSizes sizes) {
    /**
     * Answers a device's misses, each exactly once and without a lock: those that the host holds together, and the
     * others as their reads end. It never waits for memory, and declines the slices for which it has none to spare.
     *
     * @param learn whether the policy counts this as a use of the slices
     * @param urgency is asked when a slice's read is queued, since a lease may have come after its hint
     */
    void lend(
            Set<SliceKey> wanted,
            boolean learn,
            Function<SliceKey, Urgency> urgency,
            boolean once,
            Consumer<List<Loan>> answer) {
        List<Frame> frames = hold(wanted, learn);
        Set<SliceKey> declined = new LinkedHashSet<>(wanted);
        frames.forEach(frame -> declined.remove(frame.slice));
        answer.accept(declined.stream().map(Loan::declined).toList());
        if (!frames.isEmpty()) {
            cache.pinLater(
                    frames,
                    hold -> fill(frames, hold, urgency, once, answer),
                    () -> answer.accept(frames.stream()
                            .map(frame -> Loan.declined(frame.slice))
                            .toList()));
        }
    }

    /** Moves the reads of some slices ahead of the hints, as a lease on the device now waits for them. */
    void hurry(List<SliceKey> slices) {
        if (!slices.isEmpty()) {
            monitor.run(() -> slices.forEach(cache::hurry));
        }
    }

    private List<Frame> hold(Set<SliceKey> wanted, boolean learn) {
        Set<SliceKey> keys = new LinkedHashSet<>(wanted);
        keys.removeIf(key -> owner.pagedIn(key.range()));
        try {
            return cache.holdIfSpare(keys, learn);
        } catch (TierMemException | IllegalStateException _) {
            return List.of(); // The device reads the file, and reports what is wrong.
        }
    }

    private void fill(
            List<Frame> frames,
            Hold hold,
            Function<SliceKey, Urgency> urgency,
            boolean once,
            Consumer<List<Loan>> answer) {
        List<Loan> ready = new ArrayList<>();
        cache.fillOnHost(fresh -> {
            for (Frame frame : frames) {
                Load load = cache.use(frame, hold, urgency.apply(frame.slice), once, fresh);
                hold.retain();
                if (load.ended()) {
                    ready.add(loan(frame, load, hold));
                } else {
                    load.whenEnded(() -> Monitor.afterUnlock(() -> answer.accept(List.of(loan(frame, load, hold)))));
                }
            }
            hold.release();
        });
        answer.accept(ready);
    }

    /** After a failed read, the device tries the file itself. */
    private Loan loan(Frame frame, Load load, Hold hold) {
        return new Loan(frame.slice, load.arrived() ? sizes.bytes(frame) : null, () -> monitor.run(hold::release));
    }

    void close() {
        cache.close();
    }
}
