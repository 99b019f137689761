package io.tiermem.core.kv.store;

import io.tiermem.api.extension.BlockKey;
import io.tiermem.core.kv.memory.Frame;
import io.tiermem.core.kv.memory.Memory;
import io.tiermem.core.transfer.TransferQueue;
import io.tiermem.core.transfer.Urgency;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/**
 * The blocks that wait to be written to the folder, oldest first. They are held in memory while the folder keeps up.
 * Once the backlog has been told to let go, they may be evicted unwritten, until the folder has caught up. Needs the
 * lock.
 */
final class Backlog {
    /** One block's write. */
    static final class Write {
        final BlockKey key;
        final Frame frame;

        /** Its place in the order in which blocks were offered. */
        final long order;

        int attempts;
        private boolean held;

        Write(BlockKey key, Frame frame, long order) {
            this.key = key;
            this.frame = frame;
            this.order = order;
        }
    }

    private final Memory memory;
    private final TransferQueue<Write> queue;
    private final Map<Frame, Write> queued = new HashMap<>();

    /** The places of the writes that are queued or in flight. */
    private final TreeSet<Long> open = new TreeSet<>();

    private long offers;
    private boolean holding = true;

    Backlog(Memory memory, TransferQueue<Write> queue) {
        this.memory = memory;
        this.queue = queue;
    }

    void add(BlockKey key, Frame frame) {
        if (!queued.containsKey(frame)) {
            holding |= open.isEmpty();
            var write = new Write(key, frame, offers++);
            open.add(write.order);
            enqueue(write);
        }
    }

    private void enqueue(Write write) {
        queued.put(write.frame, write);
        queue.add(Urgency.BACKGROUND, List.of(write));
        write.held = holding;
        if (holding) {
            memory.retain(write.frame);
        }
    }

    boolean contains(Frame frame) {
        return queued.containsKey(frame);
    }

    @Nullable
    Write peek() {
        return queue.peek(Urgency.BACKGROUND);
    }

    /** Takes a write off the queue. If it is starting, its transfer must have a reference of its own by now. */
    void dequeue(Write write) {
        queued.remove(write.frame);
        queue.remove(write);
        release(write);
    }

    /** Notes that a write which has left the queue has succeeded, or has been given up. */
    void ended(Write write) {
        open.remove(write.order);
    }

    /** Queues a write that failed again. It returns false if the block has left memory, or has been queued anew. */
    boolean retry(Write write) {
        boolean possible = write.key.equals(write.frame.key()) && !queued.containsKey(write.frame);
        if (possible) {
            enqueue(write);
        }
        return possible;
    }

    /** Calls off the write of a frame if it is queued, and returns it. */
    @Nullable
    Write withdraw(Frame frame) {
        Write write = queued.get(frame);
        if (write != null) {
            dequeue(write);
            ended(write);
        }
        return write;
    }

    private void release(Write write) {
        if (write.held) {
            write.held = false;
            memory.release(write.frame);
        }
    }

    /** Returns the place in the order of offers that the next write will get. */
    long mark() {
        return offers;
    }

    /** Returns the place of the oldest write that has not ended. It only rises. */
    long oldestOpen() {
        return open.isEmpty() ? offers : open.first();
    }

    boolean endedBefore(long mark) {
        return open.isEmpty() || open.first() >= mark;
    }

    /** Returns how many writes are queued or in flight. */
    int size() {
        return open.size();
    }

    boolean holding() {
        return holding;
    }

    /** Returns whether letting go would free any frame. */
    boolean holdsFrames() {
        return holding && !queued.isEmpty();
    }

    void letGo() {
        if (holdsFrames()) {
            holding = false;
            queue.items(Urgency.BACKGROUND).forEach(this::release);
        }
    }
}
