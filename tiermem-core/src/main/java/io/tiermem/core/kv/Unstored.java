package io.tiermem.core.kv;

import io.tiermem.api.extension.BlockKey;
import io.tiermem.api.spi.Platform;
import io.tiermem.core.kv.memory.Frame;
import io.tiermem.core.kv.memory.Memory;
import io.tiermem.core.kv.store.Sink;
import io.tiermem.core.sync.Alarm;
import io.tiermem.core.sync.Monitor;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;

/**
 * Keeps the blocks of long writes in memory until one sink has stored them, whatever else is shed. If the sink stands
 * still for too long it counts as stalled, and nothing is kept for it until it has stored a block again. Needs the lock.
 */
final class Unstored {
    private final Platform platform;
    private final Memory memory;
    private final Sink sink;
    private final long patienceNanos;
    private final Alarm check;
    private final Map<BlockKey, Frame> held = new LinkedHashMap<>();
    private long oldestOpen;
    private long movedAt;

    /** How many blocks the sink had stored when it last stalled, or -1. */
    private long stalledAfter = -1;

    @SuppressWarnings("NullAway") // The alarm rings only after the constructor.
    Unstored(Platform platform, Monitor monitor, Memory memory, Sink sink, long patienceNanos) {
        this.platform = platform;
        this.memory = memory;
        this.sink = sink;
        this.patienceNanos = patienceNanos;
        check = monitor.alarm(this::check);
    }

    boolean stalled() {
        return stalledAfter == sink.written();
    }

    /** Returns whether waiting for the sink would get a block at this position in its chain stored. */
    boolean takes(int depth) {
        return !stalled() && sink.takes(depth);
    }

    int size() {
        return held.size();
    }

    boolean holdsAny(Set<BlockKey> keys) {
        return held.keySet().stream().anyMatch(keys::contains);
    }

    /** Keeps a block that has been offered to the sink, if that has yet to store it. */
    void hold(BlockKey key, Frame frame) {
        if (!stalled() && sink.owes(frame) && held.putIfAbsent(key, frame) == null) {
            memory.retain(frame);
            if (!check.isSet()) {
                movedAt = platform.nanoTime();
                check.set(patienceNanos);
            }
        }
    }

    void step() {
        if (held.isEmpty()) {
            return;
        }
        boolean anyStored = held.values().removeIf(this::releaseIfStored);
        if (anyStored || sink.oldestOpen() != oldestOpen) {
            oldestOpen = sink.oldestOpen();
            movedAt = platform.nanoTime();
        }
        if (held.isEmpty()) {
            check.clear();
        }
    }

    private boolean releaseIfStored(Frame frame) {
        boolean stored = !sink.owes(frame);
        if (stored) {
            memory.release(frame);
        }
        return stored;
    }

    private void check() {
        long left = patienceNanos - (platform.nanoTime() - movedAt);
        if (left > 0) {
            check.set(left);
        } else {
            stalledAfter = sink.written();
            held.values().forEach(memory::release);
            held.clear();
            sink.writesStalled();
        }
    }
}
