package io.tiermem.core.kv;

import io.tiermem.api.KvSequence;
import io.tiermem.api.Range;
import io.tiermem.api.extension.BlockKey;
import io.tiermem.core.kv.memory.Frame;
import io.tiermem.core.kv.memory.FrameBytes;
import io.tiermem.core.kv.memory.Memory;
import io.tiermem.core.page.Access;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.sync.Monitor;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A sequence holds a frame for each block that it may come to have: first the sealed ones, which have keys and never
 * change, and then private ones. The cache's lock guards it. Any thread may close it at any moment, so work that is
 * done outside the lock takes references of its own.
 */
final class Sequence implements KvSequence {
    final int maxBlocks;
    final long tenant;

    /** Whether the blocks that it commits are cached. That ends when its tenant is deleted or has no quota left. */
    boolean caching = true;

    final Monitor monitor;

    private final Keys keys;
    private final Memory memory;
    private final FrameBytes frameBytes;
    private final Catalog catalog;
    private final AdmissionQueue admission;

    /** The cache's sequences that are open or being opened. */
    private final Set<Sequence> open;

    /** Its reservation on a device, if it was opened for one. It follows every change in the frames. */
    private final @Nullable DeviceFrames hbm;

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
    Sequence(
            Monitor monitor,
            Keys keys,
            Memory memory,
            FrameBytes frameBytes,
            Catalog catalog,
            AdmissionQueue admission,
            Set<Sequence> open,
            @Nullable DeviceFrames hbm,
            BlockKey root,
            int[] tokens,
            int maxTokens) {
        if (maxTokens < tokens.length) {
            throw new IllegalArgumentException(
                    "A sequence of " + tokens.length + " tokens cannot have a maximum of " + maxTokens + "; raise it");
        }
        this.monitor = monitor;
        this.keys = keys;
        this.memory = memory;
        this.frameBytes = frameBytes;
        this.catalog = catalog;
        this.admission = admission;
        this.open = open;
        this.hbm = hbm;
        this.root = root;
        this.tokens = tokens;
        this.maxTokens = maxTokens;

        tenant = root.tenant();
        blockTokens = keys.blockTokens();
        maxBlocks = Math.ceilDiv(maxTokens, blockTokens);
        admission.requireFits(maxBlocks, hbm);
    }

    private Sequence sibling(int[] tokens, int maxTokens) {
        DeviceFrames same = hbm == null ? null : hbm.sibling();
        return new Sequence(monitor, keys, memory, frameBytes, catalog, admission, open, same, root, tokens, maxTokens);
    }

    /** Runs what sets the sequence up, and closes it if that fails. */
    void start(Runnable setUp) {
        monitor.run(() -> {
            admission.requireOpen();
            open.add(this);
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
        memory.joinSequence(frame);
        frames.add(frame);
    }

    private void release(List<Frame> some) {
        for (Frame frame : some.reversed()) {
            memory.leaveSequence(frame);
        }
        some.clear();
        framesChanged();
    }

    private void framesChanged() {
        if (hbm != null && hbm.follow(frames)) {
            admission.noteFreedHbm();
        }
    }

    /**
     * Returns whether there is room for all the frames that it lacks, some of which exist and are to be shared. If so,
     * the caller must go on to {@link #fill} it.
     */
    boolean findRoom(List<Frame> shared) {
        int lacking = maxBlocks - frames.size();
        int idle = (int) shared.stream().filter(frame -> !frame.inUse()).count();
        boolean fitsOnHost = memory.canTake(lacking - shared.size(), idle);
        return hbm == null ? fitsOnHost : hbm.tryBook(fitsOnHost, lacking, shared);
    }

    /** Takes the private frames that it lacks, for which there must be room. */
    void fill() {
        while (frames.size() < maxBlocks) {
            adopt(memory.take());
        }
        framesChanged();
    }

    private boolean tryFill() {
        boolean fits = findRoom(List.of());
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

    /**
     * Waits for the private frames that it lacks, and clears what other tenants left in them. Call it without the lock.
     */
    void reserve() {
        admission.await(maxBlocks, hbm, false, this::tryFill);
        outside(held -> held.addAll(frames.subList(sealed.size(), maxBlocks)), held -> frameBytes.clean(held, tenant));
    }

    /**
     * Gives its frames their memory on its device, if it has one. This comes last, since a write on the host would have
     * them copied again. Call it without the lock.
     */
    void loadDevice() {
        if (hbm != null) {
            outside(held -> held.addAll(frames), hbm::load);
        }
    }

    /** Does work without the lock on frames that are chosen under it. */
    private void outside(Consumer<List<Frame>> choose, Consumer<List<Frame>> work) {
        List<Frame> held = new ArrayList<>();
        monitor.run(() -> {
            requireOpen();
            choose.accept(held);
            held.forEach(memory::retain);
        });
        try {
            work.accept(held);
        } finally {
            monitor.run(() -> held.forEach(memory::release));
        }
    }

    private void requireOpen() {
        admission.requireOpen();
        if (closed) {
            throw new IllegalStateException("The sequence is closed");
        }
    }

    /** Refers to a block's frame for a lease, or throws if the block may not be leased in that way. */
    void beginLease(int index, Frame frame, boolean write) {
        requireOpen();
        if (!frames.get(index).equals(frame)) {
            throw new IllegalStateException("Block " + index + " has moved; ask the sequence for it again");
        } else if (write && index < sealed.size()) {
            throw new IllegalStateException("Block " + index
                    + " is committed, and cannot be written; ask the sequence for it again to read it");
        }
        memory.retain(frame);
        if (write) {
            frame.beginWrite();
        }
    }

    void endLease(Frame frame, boolean write) {
        if (write) {
            frame.endWrite();
        }
        memory.release(frame);
    }

    @Override
    public int length() {
        return monitor.read(() -> length);
    }

    private int blockCount() {
        requireOpen();
        return Math.ceilDiv(length, blockTokens);
    }

    private Range range(int index) {
        Frame frame = frames.get(index);
        PageRange whole = frame.range(index < sealed.size() ? Access.READ : Access.WRITE);
        return new BlockRange(this, index, frame, whole, keys.blockBytes());
    }

    @Override
    public Range block(int index) {
        return monitor.read(() -> range(Objects.checkIndex(index, blockCount())));
    }

    @Override
    public List<Range> blocks() {
        return monitor.read(
                () -> IntStream.range(0, blockCount()).mapToObj(this::range).toList());
    }

    @Override
    public void append(int... more) {
        monitor.run(() -> {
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
        List<BlockKey> chain = keys.chain(sealed.isEmpty() ? root : sealed.getLast(), tokens, sealed.size(), length);
        monitor.run(() -> {
            requireOpen();
            for (int index = sealed.size(); index < sealed.size() + chain.size(); index++) {
                Frame frame = frames.get(index);
                if (frame.beingWritten() || !frame.written()) {
                    throw new IllegalStateException("Block " + index + " cannot be committed; "
                            + (frame.written() ? "close its write lease first" : "lease it and write it first"));
                }
            }
            chain.forEach(this::seal);
            if (!chain.isEmpty()) {
                framesChanged();
            }
        });
    }

    private void seal(BlockKey key) {
        int index = sealed.size();
        sealed.add(key);
        Frame own = frames.get(index);
        Frame twin = caching ? catalog.find(key) : null;
        if (twin != null) {
            memory.retain(twin);
            catalog.offer(twin); // The folder may lack it, as when it came from the pool.
            if (hbm == null || hbm.mayShare(twin)) {
                replace(index, twin);
            } else {
                memory.release(twin); // The sequence keeps its own copy, which has its place on the device.
            }
        } else if (caching && catalog.admit(key, index, own)) {
            catalog.offer(own);
            frameBytes.bringHome(key, own);
        } else {
            caching = false;
        }
    }

    /** Replaces one block's frame, taking over the caller's reference to the new one. */
    private void replace(int index, Frame frame) {
        memory.joinSequence(frame);
        memory.leaveSequence(frames.set(index, frame));
    }

    @Override
    public void truncate(int newLength) {
        int first = newLength / blockTokens;
        int unsealed = monitor.get(() -> {
            requireOpen();
            Objects.checkIndex(newLength, length + 1L);
            if (first >= sealed.size()) {
                length = newLength;
                frames.subList(Math.ceilDiv(length, blockTokens), maxBlocks).forEach(frame -> frame.setWritten(false));
            }
            return sealed.size() - first;
        });
        if (unsealed <= 0) {
            return;
        }
        admission.requireFits(maxBlocks + unsealed, hbm);
        var spare = sibling(new int[0], unsealed * blockTokens);
        try (spare) {
            spare.start(spare::reserve);
            if (newLength % blockTokens != 0) {
                copy(first, spare, 0);
            }
            spare.loadDevice();
            monitor.run(() -> {
                requireOpen();
                for (int i = unsealed - 1; i >= 0; i--) {
                    memory.retain(spare.frames.get(i));
                    replace(first + i, spare.frames.get(i));
                }
                framesChanged();
                sealed.subList(first, sealed.size()).clear();
                length = newLength;
            });
        }
    }

    private void copy(int index, Sequence to, int toIndex) {
        outside(
                held -> held.addAll(List.of(frames.get(index), to.frames.get(toIndex))),
                held -> frameBytes.copy(held.getFirst(), held.getLast()));
    }

    @Override
    public KvSequence fork(int maxTokens) {
        var child = sibling(monitor.get(() -> Arrays.copyOf(tokens, length)), maxTokens);
        admission.requireFits(child.maxBlocks + maxBlocks - sealed.size(), hbm);
        child.start(() -> {
            monitor.run(() -> {
                requireOpen();
                for (Frame frame : frames.subList(0, sealed.size())) {
                    memory.retain(frame);
                    child.adopt(frame);
                }
                child.framesChanged();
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
            child.loadDevice();
        });
        return child;
    }

    private boolean isWritten(int index) {
        return monitor.read(() -> index < blockCount() && frames.get(index).written());
    }

    @Override
    public void close() {
        monitor.run(() -> {
            if (!closed && !sealed.isEmpty()) {
                catalog.used(List.copyOf(sealed), frames.subList(0, sealed.size()), hits);
            }
            closed = true;
            release(frames);
            open.remove(this);
        });
    }
}
