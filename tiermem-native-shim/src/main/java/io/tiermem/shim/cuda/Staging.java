package io.tiermem.shim.cuda;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;
import static io.tiermem.api.spi.Platform.QUEUE_DEPTH;

import io.tiermem.api.spi.FileSpace;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.Semaphore;
import java.util.function.Consumer;

/**
 * A ring of pinned pages for the copies of one urgency. The memory is ours and only registered, so it is good for direct
 * I/O and outlives a context that is reset. If the driver will not pin it, copies through it are still right.
 *
 * <p>A job borrows one slot. What does not fit goes through the slot's halves in turn, so that the host works on one
 * while the link carries the other.
 */
final class Staging {
    private static final long HALF = PAGE_SIZE / 2;
    private static final long SECTOR = 4096;

    private final Context context;
    private final Streams streams;
    private final Arena arena = Arena.ofShared();
    private final MemorySegment ring = arena.allocate(QUEUE_DEPTH * PAGE_SIZE, PAGE_SIZE);
    private final Deque<MemorySegment> slots = new ConcurrentLinkedDeque<>();
    private final Semaphore free = new Semaphore(QUEUE_DEPTH);
    private boolean pinned;

    /** Some memory of the host that a GPU cannot use in place, and the device address of the same bytes. */
    record Unpinned(long device, MemorySegment bytes) {}

    /** What passes through a slot or its half at once: the copies on the link, and the host's part of the work. */
    private record Load(List<Copy> copies, Runnable onHost) {}

    Staging(Context context, Streams streams) {
        this.context = context;
        this.streams = streams;
        for (int slot = 0; slot < QUEUE_DEPTH; slot++) {
            slots.add(ring.asSlice(slot * PAGE_SIZE, PAGE_SIZE));
        }
    }

    /** The context must be current. */
    void pin() {
        pinned = context.call(Call.REGISTER, ring.address(), ring.byteSize(), PinnedSlabs.PORTABLE) == 0;
    }

    /** Lends a slot. A job holds one at most, and waits for nothing that needs another. */
    void lend(Consumer<MemorySegment> use) {
        free.acquireUninterruptibly();
        MemorySegment slot = slots.pop();
        try {
            use.accept(slot);
        } finally {
            slots.push(slot);
            free.release();
        }
    }

    /** Makes some copies in place, stages the others meanwhile, and waits for all. */
    void copy(boolean toDevice, List<Copy> inPlace, List<Unpinned> staged) {
        if (staged.isEmpty()) {
            streams.fly(toDevice, flight -> flight.start(inPlace));
            return;
        }
        lend(slot -> streams.fly(toDevice, flight -> {
            flight.start(inPlace);
            carry(flight, pack(staged, slot, toDevice));
        }));
    }

    private static List<Load> pack(List<Unpinned> pieces, MemorySegment slot, boolean toDevice) {
        long room = roomFor(
                pieces.stream().mapToLong(piece -> piece.bytes.byteSize()).sum());
        List<Load> loads = new ArrayList<>();
        int next = 0;
        long done = 0;
        while (next < pieces.size()) {
            MemorySegment buffer = slot.asSlice(loads.size() % 2 * HALF, room);
            List<Copy> copies = new ArrayList<>();
            List<Runnable> moves = new ArrayList<>();
            for (long used = 0; used < room && next < pieces.size(); ) {
                Unpinned piece = pieces.get(next);
                long size = Math.min(room - used, piece.bytes.byteSize() - done);
                MemorySegment own = piece.bytes.asSlice(done, size);
                MemorySegment staged = buffer.asSlice(used, size);
                moves.add(toDevice ? () -> staged.copyFrom(own) : () -> own.copyFrom(staged));
                new Copy(piece.device + done, staged.address(), size).addTo(copies);
                used += size;
                done += size;
                if (done == piece.bytes.byteSize()) {
                    next++;
                    done = 0;
                }
            }
            loads.add(new Load(copies, () -> moves.forEach(Runnable::run)));
        }
        return loads;
    }

    /** Reads part of a file to a device address. It reads whole sectors, so that direct I/O needs no further copy. */
    void read(long device, FileSpace file, long offset, long byteSize) {
        long start = offset / SECTOR * SECTOR;
        long end = offset + byteSize;
        long room = roomFor(end - start);
        lend(slot -> {
            List<Load> loads = new ArrayList<>();
            for (long at = start; at < end; at += room) {
                long position = at;
                long first = Math.max(at, offset);
                long last = Math.min(at + room, end);
                MemorySegment buffer = slot.asSlice(loads.size() % 2 * HALF, Math.ceilDiv(last - at, SECTOR) * SECTOR);
                var copy = new Copy(device + first - offset, buffer.address() + first - at, last - first);
                loads.add(new Load(List.of(copy), () -> file.readAt(position, buffer)));
            }
            streams.fly(true, flight -> carry(flight, loads));
        });
    }

    private static long roomFor(long byteSize) {
        return byteSize <= PAGE_SIZE ? PAGE_SIZE : HALF;
    }

    private static void carry(Flight flight, List<Load> loads) {
        if (flight.toDevice) {
            for (int at = 0; at < loads.size(); at++) {
                if (at >= 2) {
                    flight.await(at % 2);
                }
                loads.get(at).onHost.run();
                flight.start(loads.get(at).copies);
                if (at + 2 < loads.size()) {
                    flight.mark(at % 2);
                }
            }
            return;
        }
        flight.start(loads.getFirst().copies);
        for (int at = 1; at < loads.size(); at++) {
            flight.mark(0);
            flight.start(loads.get(at).copies);
            flight.await(0);
            loads.get(at - 1).onHost.run();
        }
        flight.finish();
        loads.getLast().onHost.run();
    }

    void close() {
        if (pinned) {
            context.free(Call.UNREGISTER, ring.address());
        }
        arena.close();
    }
}
