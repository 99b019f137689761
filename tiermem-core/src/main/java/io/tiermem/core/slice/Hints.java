package io.tiermem.core.slice;

import java.util.LinkedHashSet;
import java.util.SequencedSet;
import java.util.concurrent.TimeUnit;

/** The frames that hints keep from eviction, until a lease takes them or a few seconds have passed. */
final class Hints {
    private static final long LIFE_NANOS = TimeUnit.SECONDS.toNanos(5);

    /** Oldest first. */
    private final SequencedSet<Frame> frames = new LinkedHashSet<>();

    private long bytes;

    void add(Frame frame, long now) {
        remove(frame);
        frame.hinted = true;
        frame.hintedAt = now;
        frames.add(frame);
        bytes += frame.slice.byteSize();
    }

    void remove(Frame frame) {
        if (frame.hinted) {
            frame.hinted = false;
            frames.remove(frame);
            bytes -= frame.slice.byteSize();
        }
    }

    /** Lets go of the oldest hints, until none has expired and the rest keep no more than some bytes. */
    void trim(long now, long mostBytes) {
        while (!frames.isEmpty() && (bytes > mostBytes || now - frames.getFirst().hintedAt > LIFE_NANOS)) {
            remove(frames.getFirst());
        }
    }
}
