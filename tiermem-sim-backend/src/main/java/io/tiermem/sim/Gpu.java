package io.tiermem.sim;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import java.util.Map;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** One emulated GPU, which runtimes share: its memory, its links and its addresses. */
final class Gpu {
    /** The bits of an address above these name its GPU. */
    private static final int ADDRESS_BITS = 48;

    final int ordinal;
    final Part memory;
    final Part hostLink;
    final @Nullable Part peerLink;
    final AtomicLong freeFrames;
    final KernelQueue kernels;
    final ConcurrentSkipListMap<Long, EmulatedDeviceSpace> spaces = new ConcurrentSkipListMap<>();

    private final Clock clock;
    private final long mapNanos;
    private final long unmapNanos;
    private final @Nullable Link driver;
    private final AtomicLong unmapsOwed = new AtomicLong();
    private final AtomicLong nextAddress;
    private final AtomicBoolean lost = new AtomicBoolean();

    Gpu(int ordinal, Blueprint plan, Clock clock) {
        this.ordinal = ordinal;
        this.clock = clock;
        memory = Part.shared(plan.hbm, clock);
        hostLink = Part.duplex(plan.hostLink, clock);
        peerLink = plan.peerLink == null ? null : Part.duplex(plan.peerLink, clock);
        freeFrames = new AtomicLong(plan.hbm.capacity() / plan.pageSize);
        kernels = new KernelQueue(clock);
        mapNanos = plan.mapNanos;
        unmapNanos = plan.unmapNanos;
        driver = plan.serialMapping ? new Link(clock) : null;
        nextAddress = new AtomicLong((ordinal + 1L) << ADDRESS_BITS);
    }

    /** Takes the time to map a page. A job's time is fixed before it runs, so this also pays for an earlier unmapping. */
    void map(boolean demand, Runnable done) {
        long nanos = mapNanos + (unmapsOwed.getAndUpdate(owed -> Math.max(0, owed - 1)) > 0 ? unmapNanos : 0);
        if (driver == null) {
            clock.at(clock.eventTime + nanos, done);
        } else {
            driver.carry((double) nanos, demand, done);
        }
    }

    void unmapped() {
        unmapsOwed.incrementAndGet();
    }

    /** Returns addresses that are never used again, so that a stale one cannot reach another region. */
    long takeAddresses(long byteSize) {
        return nextAddress.getAndAdd(byteSize);
    }

    /** Returns the region that a kernel's address lies in. */
    EmulatedDeviceSpace spaceAt(long address) {
        Map.Entry<Long, EmulatedDeviceSpace> below = spaces.floorEntry(address);
        if (below != null && address - below.getKey() < below.getValue().byteSize) {
            return below.getValue();
        }
        long owner = (address >> ADDRESS_BITS) - 1;
        throw violation(address, owner >= 0 && owner != ordinal ? "belongs to GPU " + owner : "is in no region on it");
    }

    IllegalStateException violation(long address, String problem) {
        return new IllegalStateException("A kernel on GPU " + ordinal + " used address 0x" + Long.toHexString(address)
                + ", which " + problem + "; keep a lease from this device open until the kernel has ended");
    }

    /** Returns whether it was there until now. */
    boolean lose() {
        return !lost.getAndSet(true);
    }

    boolean lost() {
        return lost.get();
    }

    void requirePresent() {
        if (lost()) {
            throw new TierMemException(
                    Reason.UNAVAILABLE, "Emulated GPU " + ordinal + " was lost to an injected fault; use another");
        }
    }
}
