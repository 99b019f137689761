package io.tiermem.sim;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import java.util.List;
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

    final DriverCosts costs;
    /** The driver takes one call to copy at a time. */
    final Link copyCalls;
    /** Whether drives reach its memory without a stop in the host's. */
    volatile boolean directStorage;

    private final AtomicLong nextAddress;
    private final AtomicBoolean lost = new AtomicBoolean();

    Gpu(int ordinal, Blueprint plan, Clock clock) {
        this.ordinal = ordinal;
        memory = Part.shared(plan.hbm, clock);
        hostLink = Part.duplex(plan.hostLink, clock);
        peerLink = plan.peerLink == null ? null : Part.duplex(plan.peerLink, clock);
        freeFrames = new AtomicLong(plan.hbm.capacity() / plan.pageSize);
        kernels = new KernelQueue(clock);
        costs = new DriverCosts(
                plan.createNanos, plan.mapNanos, plan.unmapNanos, plan.releaseNanos, plan.copyCallNanos);
        copyCalls = new Link(clock);
        directStorage = plan.directStorage;
        nextAddress = new AtomicLong((ordinal + 1L) << ADDRESS_BITS);
    }

    /** Returns all that its copies cross. A mapping call holds each of them, so no copy overlaps it. */
    List<Link> links() {
        return peerLink == null
                ? List.of(hostLink.writes(), hostLink.reads())
                : List.of(hostLink.writes(), hostLink.reads(), peerLink.writes(), peerLink.reads());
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
