package io.tiermem.shim.cuda;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.IntConsumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * The DRAM that GPUs copy to and from in place. It is registered with the driver in slabs of adjacent frames.
 *
 * <p>Registering gives memory to every page that lacks it, so only frames that have memory are registered. A full slab
 * is registered whole at its first copy. The copies of any other slab are staged, as it may still be filling. Once it
 * has staged more bytes than it holds without growing, its adjacent frames are registered together.
 *
 * <p>A registration holds physical pages: if a frame lost them, a copy would succeed into pages that nobody sees. So a
 * frame that is released keeps its memory until the copies in its registration have ended and that is removed.
 *
 * <p>A slab's monitor guards it and its pins, and is never held across a call to the driver.
 */
public final class PinnedSlabs {
    /** {@code CU_MEMHOSTREGISTER_PORTABLE}: pinned for every GPU. */
    static final int PORTABLE = 1;

    private static final int SLAB_FRAMES = 16;

    private final Executor chores;
    private final Map<Integer, Slab> slabs = new ConcurrentHashMap<>();
    private final AtomicBoolean refused = new AtomicBoolean();

    private enum State {
        MAKING,
        USABLE,
        /** It is being removed, or the driver would not remove it, in which case its frames are staged for good. */
        GONE
    }

    private static final class Frame {
        final int number;
        /** Zero while it has no memory, or is giving it back. */
        long address;

        @Nullable
        Pin pin;
        /** What takes its memory away once the pin is gone. */
        @Nullable
        IntConsumer release;

        Frame(int number) {
            this.number = number;
        }

        boolean pinnable() {
            return address != 0 && pin == null;
        }
    }

    /** One registration. A copy must lie within one. */
    final class Pin {
        private final Slab slab;
        private final Context owner;
        private final List<Frame> frames;
        private final long address;
        private State state = State.MAKING;
        private int copies = 1;
        private boolean retiring;
        private boolean stuck;

        private Pin(Slab slab, Context owner, List<Frame> frames) {
            this.slab = slab;
            this.owner = owner;
            this.frames = frames;
            address = frames.getFirst().address;
            frames.forEach(frame -> frame.pin = this);
        }

        private boolean register() {
            int result =
                    owner.evenIfLost(() -> owner.call(Call.REGISTER, address, frames.size() * PAGE_SIZE, PORTABLE));
            if (result != 0 && !owner.lost() && !refused.getAndSet(true)) {
                LoggerFactory.getLogger("io.tiermem")
                        .warn(
                                "The CUDA driver pins no more DRAM ({}), so copies to and from GPUs are slower;"
                                        + " check free memory and ulimit -l",
                                owner.driver.describe(result));
            }
            synchronized (slab) {
                state = result == 0 ? State.USABLE : State.GONE;
                if (result != 0) {
                    freeFrames();
                }
            }
            return result == 0;
        }

        /** Ends a copy that {@link #hold} has allowed. */
        void letGo() {
            synchronized (slab) {
                if (--copies == 0 && retiring) {
                    chores.execute(this::removeIfIdle);
                }
            }
        }

        private void retire() {
            if (!retiring) {
                retiring = true;
                chores.execute(this::removeIfIdle);
            }
        }

        /** Its own monitor makes closing wait for a removal that has begun. */
        private synchronized void removeIfIdle() {
            synchronized (slab) {
                if (state != State.USABLE || copies > 0) {
                    return;
                }
                state = State.GONE;
            }
            boolean removed = owner.free(Call.UNREGISTER, address) == 0;
            synchronized (slab) {
                stuck = !removed;
                freeFrames();
            }
        }

        private void freeFrames() {
            for (Frame frame : frames) {
                frame.pin = stuck ? this : null;
                if (frame.release != null) {
                    frame.release.accept(frame.number);
                    frame.release = null;
                }
            }
        }
    }

    private static final class Slab {
        final Frame[] frames = new Frame[SLAB_FRAMES];
        /** What was staged since it last grew or shrank. */
        long stagedBytes;

        Slab(int index) {
            Arrays.setAll(frames, at -> new Frame(index * SLAB_FRAMES + at));
        }

        Frame frame(int number) {
            return frames[number % SLAB_FRAMES];
        }

        long framesWithMemory() {
            return Arrays.stream(frames).filter(frame -> frame.address != 0).count();
        }

        boolean worthPinning() {
            long held = framesWithMemory();
            // One page of a new slab may well be copied there and back before the next has memory.
            return (held == SLAB_FRAMES || stagedBytes > Math.max(2, held) * PAGE_SIZE)
                    && pins().stream().noneMatch(pin -> pin.retiring && !pin.stuck);
        }

        List<Frame> pinnableAround(int number) {
            int first = number % SLAB_FRAMES;
            int end = first;
            while (first > 0 && frames[first - 1].pinnable()) {
                first--;
            }
            while (end < SLAB_FRAMES && frames[end].pinnable()) {
                end++;
            }
            return Arrays.asList(frames).subList(first, end);
        }

        synchronized List<Pin> pins() {
            return Arrays.stream(frames)
                    .map(frame -> frame.pin)
                    .filter(Objects::nonNull)
                    .distinct()
                    .toList();
        }
    }

    PinnedSlabs(Executor chores) {
        this.chores = chores;
    }

    private Slab slabOf(int frame) {
        return slabs.computeIfAbsent(frame / SLAB_FRAMES, Slab::new);
    }

    /** Must be told before a frame is used. If the frame still waits to give its memory back, it now keeps it. */
    public void keep(int frame) {
        Slab slab = slabOf(frame);
        synchronized (slab) {
            slab.frame(frame).release = null;
        }
    }

    /** Notes that a frame has memory at an address. Adjacent frames must have adjacent addresses. */
    public void noteMemory(int frame, long address) {
        Slab slab = slabOf(frame);
        synchronized (slab) {
            if (slab.frame(frame).address == 0) {
                slab.frame(frame).address = address;
                slab.stagedBytes = 0;
                if (slab.framesWithMemory() == SLAB_FRAMES) {
                    slab.pins().forEach(Pin::retire); // One registration takes their place.
                }
            }
        }
    }

    /** Takes a frame's memory away by an action, at once or when it is no longer pinned. It never waits for the driver. */
    public void release(int number, IntConsumer action) {
        Slab slab = slabOf(number);
        synchronized (slab) {
            Frame frame = slab.frame(number);
            frame.address = 0;
            slab.stagedBytes = 0;
            if (frame.pin == null || frame.pin.stuck) {
                action.accept(number);
            } else {
                frame.release = action;
                frame.pin.retire();
            }
        }
    }

    /** Returns the pin that lets a GPU copy some of a frame in place until {@link Pin#letGo}, or null if it must be staged. */
    @Nullable
    Pin hold(Context context, int number, long byteSize) {
        Slab slab = slabOf(number);
        Pin made;
        synchronized (slab) {
            Frame frame = slab.frame(number);
            Pin pin = frame.pin;
            if (pin != null) {
                if (pin.state != State.USABLE || pin.retiring || pin.owner.lost()) {
                    return null;
                }
                pin.copies++;
                return pin;
            }
            slab.stagedBytes += byteSize;
            if (refused.get() || !frame.pinnable() || !slab.worthPinning()) {
                return null;
            }
            made = new Pin(slab, context, slab.pinnableAround(number));
        }
        return made.register() ? made : null;
    }

    /** No copy may be in flight. */
    void close() {
        slabs.values().forEach(slab -> slab.pins().forEach(Pin::removeIfIdle));
    }
}
