package io.tiermem.sim;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import java.time.Duration;
import java.util.concurrent.TimeUnit;

/** Checks of what users pass in. */
final class Checks {
    private Checks() {}

    static TierMemException badInput(String message) {
        return new TierMemException(Reason.BAD_INPUT, message);
    }

    static long nanos(Duration time, String what) {
        if (time.isNegative()) {
            throw badInput(what + " cannot take " + time + "; give zero or more");
        }
        return Math.min(TimeUnit.NANOSECONDS.convert(time), Clock.FOREVER);
    }
}
