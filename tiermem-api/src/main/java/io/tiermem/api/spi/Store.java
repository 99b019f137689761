package io.tiermem.api.spi;

/** The numbered frames of a tier. A frame takes memory from its first use. */
public interface Store extends Place {
    /** Returns the most frames that the tier could ever hold. */
    int capacity();

    /** Returns the advice for a user whose budget is more than the capacity. */
    default String capacityRemedy() {
        return "set a lower one";
    }

    /** Gives the memory of a frame that is not installed back to the system.  */
    void release(int frame);
}
