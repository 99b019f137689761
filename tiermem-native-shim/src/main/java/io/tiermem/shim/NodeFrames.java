package io.tiermem.shim;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;

import io.tiermem.api.Sizes;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.shim.Topology.Node;
import java.lang.foreign.MemorySegment;

/**
 * Frames on one NUMA node. The node is preferred and never bound, as overfilling a bound node kills the process. A full
 * node then gives pages from elsewhere without a word, so the kernel is asked where each new frame is, and a frame that
 * is not wholly on the node is given back.
 *
 * <p>The policy belongs to the shared file, so it holds in every space and keeps NUMA balancing away from the frames.
 */
final class NodeFrames implements Frames {
    private static final long SMALL_PAGE = 4096;
    /** A move passes over pages that are busy at that moment. */
    private static final int MOVES = 2;

    private final Node node;
    private final SharedFrames frames;

    /** Opens a node, of which the process may use {@code limit} bytes at most. */
    static NodeFrames open(Node node, long limit, Fallbacks fallbacks) {
        int capacity = Math.toIntExact(Math.min(node.bytes(), limit) / PAGE_SIZE);
        var frames = new SharedFrames(capacity, fallbacks);
        long result = Math.min(
                NodePolicy.prefer(frames.address(0), frames.capacity() * PAGE_SIZE, node.id()), NodePolicy.mayAsk());
        if (result < 0) {
            frames.close();
            throw refused(node, result);
        }
        return new NodeFrames(node, frames);
    }

    private static TierMemException refused(Node node, long result) {
        String remedy = switch ((int) -result) {
            case Libc.EPERM, Libc.EACCES, Libc.ENOSYS ->
                "allow mbind and get_mempolicy (in Docker, --cap-add SYS_NICE), or use a devdax device";
            default -> "check that the node is online and in this process's cpuset.mems";
        };
        return new TierMemException(
                Reason.UNAVAILABLE,
                "Cannot place memory on node " + node.id() + ": " + Libc.describe(result) + "; " + remedy);
    }

    private NodeFrames(Node node, SharedFrames frames) {
        this.node = node;
        this.frames = frames;
    }

    @Override
    public Tier tier() {
        return Tier.CXL;
    }

    @Override
    public int capacity() {
        return frames.capacity();
    }

    @Override
    public String capacityRemedy() {
        return frames.capacityRemedy();
    }

    @Override
    public MemorySegment frame(int frame) {
        boolean fresh = !frames.hasMemory(frame);
        MemorySegment bytes = frames.frame(frame);
        if (fresh) {
            try {
                place(frame);
            } catch (TierMemException e) {
                frames.release(frame);
                throw e;
            }
        }
        return bytes;
    }

    private void place(int frame) {
        long address = frames.address(frame);
        boolean placed = onNode(address, frames.huge(frame) ? PAGE_SIZE : SMALL_PAGE);
        // The node may only be full of page cache, which a move reclaims and a preference does not.
        for (int move = 0; move < MOVES && !placed; move++) {
            long result = NodePolicy.move(address, PAGE_SIZE, node.id());
            if (result < 0) {
                throw refused(node, result);
            }
            placed = onNode(address, SMALL_PAGE);
        }
        if (!placed) {
            throw new TierMemException(
                    Reason.NO_CAPACITY,
                    "CXL node " + node.id() + " (" + Sizes.format(node.bytes())
                            + ") is full; lower the CXL budget, or free memory on that node");
        }
    }

    /** Asks about every page, even after a stray one: asking maps a page, and only mapped pages can be moved. */
    private boolean onNode(long address, long step) {
        boolean all = true;
        for (long offset = 0; offset < PAGE_SIZE; offset += step) {
            long found = NodePolicy.nodeOf(address + offset);
            if (found < 0) {
                throw refused(node, found);
            }
            all &= found == node.id();
        }
        return all;
    }

    @Override
    public void install(int frame, Addresses addresses, long page, int protection) {
        frames.install(frame, addresses, page, protection);
    }

    @Override
    public void release(int frame) {
        frames.release(frame);
    }

    @Override
    public void close() {
        frames.close();
    }

    @Override
    public String toString() {
        return node.toString();
    }
}
