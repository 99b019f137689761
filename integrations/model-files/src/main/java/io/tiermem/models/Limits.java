package io.tiermem.models;

import java.nio.file.Path;

/** Bounds on the time and memory that a header can cost. docs/engine-guide.md states them. */
final class Limits {
    /** The limit of the safetensors format, applied to indexes and GGUF headers too. */
    static final long HEADER_BYTES = 100_000_000;

    static final int TENSORS = 1_000_000;
    static final int NAME_BYTES = 1024;
    static final int DIMENSIONS = 32;
    static final int NESTING = 32;

    /** Metadata past these is skipped, not refused. */
    static final int KEPT_KEYS = 1024;

    static final int KEPT_LENGTH = 2048;

    private Limits() {}

    /** The size is unsigned. */
    static void checkHeaderBytes(Path file, long bytes) {
        if (Long.compareUnsigned(bytes, HEADER_BYTES) > 0) {
            throw Errors.overLimit(
                    file, "a header of " + Long.toUnsignedString(bytes) + " bytes", HEADER_BYTES / 1_000_000 + " MB");
        }
    }

    /** The count is unsigned; {@code what} is a plural, such as "tensors". */
    static void checkCount(Path file, long count, int limit, String what) {
        if (Long.compareUnsigned(count, limit) > 0) {
            throw Errors.overLimit(file, Long.toUnsignedString(count) + " " + what, Integer.toString(limit));
        }
    }
}
