package io.tiermem.core.kv;

import io.tiermem.api.KvSequence;
import io.tiermem.api.Range;
import io.tiermem.api.extension.BlockKey;
import io.tiermem.core.page.Access;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/**
 * A sequence holds a frame for each block that it may come to have: first the sealed ones, which have keys and never
 * change, and then private ones. The cache's lock guards it. Any thread may close it at any moment, so work that is done
 * outside the lock takes references of its own.
 */
final class Sequence implements KvSequence {
    final int maxBlocks;
    final long tenant;

    /** Whether what it seals is cached. That ends when its tenant is deleted or has no quota left. */
    boolean caching = true;

    private final Parts parts;
    private final Room room;
    private final BlockKey root;
    private final int blockTokens;
    private final int maxTokens;
    private final List<Frame> frames = new ArrayList<>();
    private final List<BlockKey> sealed = new ArrayList<>();
    private int[] tokens;
    private int length;

    /** How many blocks were cached when it was opened. */
    private int hits;

    private boolean closed;

    /** Makes a sequence without frames. It takes the array over. */
    Sequence(Parts parts, BlockKey root, int[] tokens, int maxTokens) {
        if (maxTokens < tokens.length) {
            throw new IllegalArgumentException(
                    "A sequence of " + tokens.length + " tokens cannot have a maximum of " + maxTokens + "; raise it");
        }
        this.parts = parts;
        this.root = root;
        this.tokens = tokens;
        this.maxTokens = maxTokens;
        room = new Room(parts);
        tenant = root.tenant();
        blockTokens = parts.keys.blockTokens();
        maxBlocks = Math.ceilDiv(maxTokens, blockTokens);
        room.requireFits(maxBlocks);
    }

    /** Runs what sets the sequence up, and closes it if that fails. */
    void start(Runnable setUp) {
        parts.monitor.run(() -> {
            parts.requireOpen();
            parts.sequences.add(this);
        });
        try {
            setUp.run();
        } catch (RuntimeException | Error e) {
            close();
            throw e;
        }
    }

    /** Takes over a reference to its next frame. Needs the lock, as do the other methods that are not public. */
    void adopt(Frame frame) {
        frame.sequences++;
        frames.add(frame);
    }

    private void release(List<Frame> some) {
        for (Frame frame : some.reversed()) {
            frame.sequences--;
            parts.memory.release(frame);
        }
        some.clear();
    }

    /** Takes the private frames that it lacks, for which there must be room. */
    void fill() {
        while (frames.size() < maxBlocks) {
            adopt(parts.memory.take());
        }
    }

    private boolean tryFill() {
        boolean fits = parts.memory.canTake(maxBlocks - frames.size(), 0);
        if (fits) {
            fill();
        }
        return fits;
    }

    /** Seals a prefix, and gives up the frames of the blocks after it that were claimed and have not arrived. */
    void found(List<BlockKey> prefix, int claimed) {
        requireOpen();
        sealed.addAll(prefix);
        hits = prefix.size();
        length = prefix.size() * blockTokens;
        release(frames.subList(prefix.size(), claimed));
    }

    /** Completes and cleans its private frames. Call it without the lock. */
    void reserve() {
        room.await(maxBlocks, false, this::tryFill);
        outside(held -> held.addAll(frames.subList(sealed.size(), maxBlocks)), held -> room.clean(held, tenant));
    }

    /** Does work without the lock on frames that are chosen under it. */
    private void outside(Consumer<List<Frame>> choose, Consumer<List<Frame>> work) {
        List<Frame> held = new ArrayList<>();
        parts.monitor.run(() -> {
            requireOpen();
            choose.accept(held);
            held.forEach(parts.memory::retain);
        });
        try {
            work.accept(held);
        } finally {
            parts.monitor.run(() -> held.forEach(parts.memory::release));
        }
    }

    private void requireOpen() {
        parts.requireOpen();
        if (closed) {
            throw new IllegalStateException("The sequence is closed");
        }
    }

    void requireLeasable(int index, Frame frame, boolean write) {
        requireOpen();
        if (!frames.get(index).equals(frame)) {
            throw new IllegalStateException("Block " + index + " has moved; ask the sequence for it again");
        } else if (write && index < sealed.size()) {
            throw new IllegalStateException("Block " + index
                    + " is committed, and cannot be written; ask the sequence for it again to read it");
        }
    }

    @Override
    public int length() {
        return parts.monitor.get(() -> length);
    }

    private int blockCount() {
        requireOpen();
        return Math.ceilDiv(length, blockTokens);
    }

    private Range range(int index) {
        return new BlockRange(
                parts, this, index, frames.get(index), index < sealed.size() ? Access.READ : Access.WRITE);
    }

    @Override
    public Range block(int index) {
        return parts.monitor.get(() -> range(Objects.checkIndex(index, blockCount())));
    }

    @Override
    public List<Range> blocks() {
        return parts.monitor.get(
                () -> IntStream.range(0, blockCount()).mapToObj(this::range).toList());
    }

    @Override
    public void append(int... more) {
        parts.monitor.run(() -> {
            requireOpen();
            if (more.length > maxTokens - length) {
                throw new IllegalStateException("A sequence of " + length + " tokens cannot take " + more.length
                        + " more, as it was opened for " + maxTokens + "; fork it with a higher maximum");
            }
            if (tokens.length < maxTokens) {
                tokens = Arrays.copyOf(tokens, maxTokens);
            }
            System.arraycopy(more, 0, tokens, length, more.length);
            length += more.length;
        });
    }

    @Override
    public void commit() {
        List<BlockKey> keys =
                parts.keys.chain(sealed.isEmpty() ? root : sealed.getLast(), tokens, sealed.size(), length);
        parts.monitor.run(() -> {
            requireOpen();
            for (int index = sealed.size(); index < sealed.size() + keys.size(); index++) {
                Frame frame = frames.get(index);
                if (frame.writers > 0 || !frame.written) {
                    throw new IllegalStateException("Block " + index + " cannot be committed; "
                            + (frame.written ? "close its write lease first" : "lease it and write it first"));
                }
            }
            keys.forEach(this::seal);
        });
    }

    private void seal(BlockKey key) {
        int index = sealed.size();
        sealed.add(key);
        Frame own = frames.get(index);
        Frame twin = caching ? parts.catalog.find(key) : null;
        if (twin != null) {
            parts.memory.retain(twin);
            replace(index, twin);
        } else if (caching && parts.catalog.admit(key, index, own)) {
            parts.catalog.offer(own);
            bringHome(key, own);
        } else {
            caching = false;
        }
    }

    /** Copies a block from the GPU that may have written it, and forgets it if that GPU is lost. */
    private void bringHome(BlockKey key, Frame frame) {
        if (!parts.platform.devices().isEmpty()) {
            parts.transfer(
                    List.of(frame),
                    Access.READ,
                    parts::soon,
                    _ -> CompletableFuture.completedFuture(true),
                    (home, _) -> {
                        if (!home && key.equals(frame.key)) {
                            parts.memory.remove(key);
                        }
                    });
        }
    }

    /** Takes over a reference to a frame, in place of another. */
    private void replace(int index, Frame frame) {
        frame.sequences++;
        Frame old = frames.set(index, frame);
        old.sequences--;
        parts.memory.release(old);
    }

    @Override
    public void truncate(int newLength) {
        int first = newLength / blockTokens;
        int unsealed = parts.monitor.get(() -> {
            requireOpen();
            Objects.checkIndex(newLength, length + 1L);
            if (first >= sealed.size()) {
                length = newLength;
                frames.subList(Math.ceilDiv(length, blockTokens), maxBlocks).forEach(frame -> frame.written = false);
            }
            return sealed.size() - first;
        });
        if (unsealed <= 0) {
            return;
        }
        room.requireFits(maxBlocks + unsealed);
        var spare = new Sequence(parts, root, new int[0], unsealed * blockTokens);
        try (spare) {
            spare.start(spare::reserve);
            if (newLength % blockTokens != 0) {
                copy(first, spare, 0);
            }
            parts.monitor.run(() -> {
                requireOpen();
                for (int i = unsealed - 1; i >= 0; i--) {
                    parts.memory.retain(spare.frames.get(i));
                    replace(first + i, spare.frames.get(i));
                }
                sealed.subList(first, sealed.size()).clear();
                length = newLength;
            });
        }
    }

    private void copy(int index, Sequence to, int toIndex) {
        outside(
                held -> held.addAll(List.of(frames.get(index), to.frames.get(toIndex))),
                held -> room.copy(held.getFirst(), held.getLast()));
    }

    @Override
    public KvSequence fork(int maxTokens) {
        var child = new Sequence(parts, root, parts.monitor.get(() -> Arrays.copyOf(tokens, length)), maxTokens);
        room.requireFits(child.maxBlocks + maxBlocks - sealed.size());
        child.start(() -> {
            parts.monitor.run(() -> {
                requireOpen();
                for (Frame frame : frames.subList(0, sealed.size())) {
                    parts.memory.retain(frame);
                    child.adopt(frame);
                }
                child.sealed.addAll(sealed);
                child.length = length;
                child.caching = caching;
            });
            child.reserve();
            for (int index = sealed.size(); index < Math.ceilDiv(length, blockTokens); index++) {
                if (isWritten(index)) {
                    copy(index, child, index);
                }
            }
        });
        return child;
    }

    private boolean isWritten(int index) {
        return parts.monitor.get(() -> index < blockCount() && frames.get(index).written);
    }

    @Override
    public void close() {
        parts.monitor.run(() -> {
            if (!closed && !sealed.isEmpty()) {
                if (parts.pool != null) {
                    parts.pool.restore(frames.subList(0, Math.min(hits, sealed.size())));
                }
                frames.subList(0, sealed.size()).forEach(parts.catalog::offer);
                parts.catalog.used(List.copyOf(sealed));
            }
            closed = true;
            release(frames);
            parts.sequences.remove(this);
        });
    }
}
