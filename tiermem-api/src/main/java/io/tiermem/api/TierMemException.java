package io.tiermem.api;

import java.io.Serial;
import org.jspecify.annotations.Nullable;

/** A failure whose message is one line that names the cause and the remedy. */
public final class TierMemException extends RuntimeException {
    @Serial
    private static final long serialVersionUID = 1L;

    /** What went wrong, for programs. Releases may add constants. */
    public enum Reason {
        /** A file or a setting is missing or malformed. */
        BAD_INPUT,
        /** The request can never fit in the budget, or in a limit of the system. */
        NO_CAPACITY,
        /** A wait reached its deadline. */
        TIMEOUT,
        /** The waiting thread was interrupted; its interrupt flag is still set. */
        CANCELLED,
        /** A read or a write failed. Trying again may work. */
        IO,
        /** A mapped file changed. */
        FILE_CHANGED,
        /** Bytes that were read back do not match their checksum. */
        DAMAGED,
        /** This host lacks something that was asked for. */
        UNAVAILABLE,
        /** A queue is full. Trying again later may work. */
        BUSY
    }

    /** What went wrong. */
    private final Reason reason;

    /** Creates an exception without a cause. */
    public TierMemException(Reason reason, String message) {
        this(reason, message, null);
    }

    /** Creates an exception. */
    public TierMemException(Reason reason, String message, @Nullable Throwable cause) {
        super(message, cause);
        this.reason = reason;
    }

    /** Returns what went wrong. */
    public Reason reason() {
        return reason;
    }
}
