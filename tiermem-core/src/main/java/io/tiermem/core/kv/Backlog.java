package io.tiermem.core.kv;

import io.tiermem.api.extension.BlockKey;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.SequencedMap;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/**
 * The blocks that wait to be written to the folder, oldest first. While the folder keeps up they are held in memory.
 * Once it has failed or stalled they may be evicted unwritten, until a write succeeds again. Needs the lock.
 */
final class Backlog {
    /** One block's write. */
    static final class Write {
        final BlockKey key;
        final Frame frame;
        final long number;
        int attempts;
        private boolean held;

        Write(BlockKey key, Frame frame, long number) {
            this.key = key;
            this.frame = frame;
            this.number = number;
        }
    }

    private final Memory memory;
    private final SequencedMap<Frame, Write> queue = new LinkedHashMap<>();

    /** The numbers of the writes that are queued or in flight. */
    private final TreeSet<Long> open = new TreeSet<>();

    private long count;
    private boolean holding = true;

    Backlog(Memory memory) {
        this.memory = memory;
    }

    void add(BlockKey key, Frame frame) {
        if (!queue.containsKey(frame)) {
            var write = new Write(key, frame, count++);
            queue.put(frame, write);
            open.add(write.number);
            write.held = holding;
            if (holding) {
                memory.retain(frame);
            }
        }
    }

    @Nullable
    Write peek() {
        return queue.isEmpty() ? null : queue.firstEntry().getValue();
    }

    /** Takes a write off the queue as it starts, which is after its transfer has a reference of its own. */
    void started(Write write) {
        queue.remove(write.frame);
        release(write);
    }

    /** Ends a write that has started, one way or the other. */
    void ended(Write write) {
        open.remove(write.number);
    }

    /** Queues a write that failed again, unless its block has left memory or has been queued anew. */
    void retry(Write write) {
        if (!write.key.equals(write.frame.key) || queue.putIfAbsent(write.frame, write) != null) {
            ended(write);
        }
    }

    void withdraw(Frame frame) {
        Write write = queue.remove(frame);
        if (write != null) {
            ended(write);
            release(write);
        }
    }

    private void release(Write write) {
        if (write.held) {
            write.held = false;
            memory.release(write.frame);
        }
    }

    /** Returns the number that the next write gets. */
    long mark() {
        return count;
    }

    boolean endedBefore(long mark) {
        return open.isEmpty() || open.first() >= mark;
    }

    boolean holding() {
        return holding;
    }

    void hold() {
        holding = true;
    }

    void letGo() {
        if (holding && !open.isEmpty()) {
            holding = false;
            List.copyOf(queue.values()).forEach(this::release);
        }
    }
}
