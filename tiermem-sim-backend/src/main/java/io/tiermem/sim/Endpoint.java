package io.tiermem.sim;

import io.tiermem.api.spi.Place;
import org.jspecify.annotations.Nullable;

/** A place, and the hardware that holds it. */
interface Endpoint extends Place {
    Part part();

    default @Nullable Gpu gpu() {
        return null;
    }
}
