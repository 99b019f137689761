package io.tiermem.planner;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;

/** The planner's two kinds of failure. */
final class Errors {
    private Errors() {}

    static TierMemException badInput(String message) {
        return new TierMemException(Reason.BAD_INPUT, message);
    }

    static TierMemException doesNotFit(String why) {
        return new TierMemException(Reason.NO_CAPACITY, "the model does not fit: " + why);
    }
}
