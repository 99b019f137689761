package io.tiermem.sim.spi;

/** What the builder of an emulated machine offers beyond its public API. */
public interface PageSizeSetting {
    /** Sets the size of a page, a power of two. Call it before any other setting. */
    void pageSize(long bytes);
}
