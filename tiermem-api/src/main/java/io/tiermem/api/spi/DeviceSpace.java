package io.tiermem.api.spi;

import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.function.Consumer;

/**
 * The addresses of one region on one GPU. All but {@link #address} and {@link #clear} run in jobs. Offsets count bytes
 * from its start, and a copy may span adjacent installed pages. A copy has ended when the call returns or throws, and
 * after a failure its target holds anything. Its flag says whether a lease waits for it, in which case it must not queue
 * behind background copies. On a lost device, {@link #vacate}, {@link #vacateRun} and {@link #close} still succeed and the
 * rest throw with the reason {@code UNAVAILABLE}.
 */
public interface DeviceSpace extends AutoCloseable {
    /** Some bytes of the space, and their place within one frame of the host. */
    record Piece(long offset, FrameStore store, int frame, long frameOffset, long byteSize) {}

    /** Returns the device address of the region's first byte. */
    long address();

    /**
     * Puts a frame, holding anything, behind a vacant page. If that fails the page stays vacant; if the device has no
     * memory for the frame, the reason is {@code NO_CAPACITY}.
     */
    void install(long page, int frame);

    /** Takes the frame from behind a page. If that fails, the frame is still there. */
    void vacate(long page);

    /**
     * Puts one handle of memory, holding anything, behind a run of vacant pages, at the cost of mapping one page. It fails
     * as {@link #install} does. The memory is not one of the numbered frames, so the caller counts it against its budget.
     */
    void installRun(long firstPage, int pages);

    /**
     * Takes the memory from behind exactly the pages of one {@link #installRun}, and keeps it as a spare for the next run
     * of that size. If that fails, the whole run is still there.
     */
    void vacateRun(long firstPage, int pages);

    void zero(long page, boolean demand);

    /** Zeroes part of an installed page, for a lease. Kernels may be using the rest, which even a failure leaves alone. */
    void clear(long page, long offset, long byteSize);

    /** Copies a frame of the host to a page. */
    void upload(long page, FrameStore store, int frame, boolean demand);

    /** Has {@code fill} write a page's worth of staging memory, aligned for direct I/O, and copies that to a page. */
    void upload(long page, Consumer<MemorySegment> fill, boolean demand);

    /** Copies a page to a frame of the host. */
    void download(long page, FrameStore store, int frame, boolean demand);

    /** Copies pieces of the host's frames in one batch. Pieces that are adjacent at both ends take one call. */
    void upload(List<Piece> pieces, boolean demand);

    /** Copies pieces to the host's frames in one batch. */
    void download(List<Piece> pieces, boolean demand);

    /**
     * Copies bytes that lie within a file, {@linkplain DeviceStore#readsDrivesDirectly directly} or through staging
     * memory. Throws if the file has changed.
     */
    void read(long offset, FileSpace file, long fileOffset, long byteSize, boolean demand);

    /** Copies a slot of scratch to a page, and returns the {@linkplain Checksums checksum} of what arrived, to be verified. */
    int read(long page, Drive drive, long slot, boolean demand);

    /** Copies the same page of the same region from another device, through the host if need be. */
    void copyFrom(long page, DeviceSpace peer, boolean demand);

    /** Removes the addresses. Their frames are then no longer installed. */
    @Override
    void close();
}
