package io.tiermem.api.spi;

/** The memory of one GPU. Only {@link #reserve} needs to run in a job. */
public interface DeviceStore extends Store {
    /** Says whether a page is under a lease on this device. An emulated device checks its kernels with it. */
    interface Pins {
        boolean allow(long page, boolean write);
    }

    int ordinal();

    String name();

    /** Returns the budget for a user who names none. */
    long defaultBudget();

    /** Returns whether copies from another device go straight between the two. */
    boolean reaches(DeviceStore peer);

    /** Returns whether reads from a drive reach this memory without a stop in the host's. */
    default boolean readsDrivesDirectly() {
        return false;
    }

    /**
     * Frees, without waiting, the spare memory that {@link DeviceSpace#vacateRun} has kept. It is for a budget that has
     * shrunk: before the store makes any new memory, it frees as much of the spares by itself.
     */
    default void releaseSpares() {}

    /** Reserves device addresses for a region. */
    DeviceSpace reserve(long byteSize, Pins pins);
}
