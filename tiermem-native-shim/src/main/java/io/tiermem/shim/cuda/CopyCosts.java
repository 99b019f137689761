package io.tiermem.shim.cuda;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.function.ObjDoubleConsumer;
import java.util.stream.LongStream;

/**
 * Times plain copies.
 *
 * @param room the bytes of each side's memory that it may take
 */
public record CopyCosts(GpuProbe probe, long room, int rounds, ObjDoubleConsumer<String> figures) {
    private static final long SMALL = 4096;
    private static final int SMALL_ROUNDS_FACTOR = 50;
    private static final int PIECES = 256;
    private static final int IN_STREAM_ORDER = 1;

    /** Times the link in each direction and in both at once, and a copy within each side's memory. */
    public void copies() {
        long half = room / 2;
        long device = probe.allocate(room);
        MemorySegment pinned = probe.allocatePinned(room).fill((byte) 1);
        long host = pinned.address();
        link("to_device", device, host);
        link("to_host", host, device);
        var up = new ProbeStream(probe);
        var down = new ProbeStream(probe);
        speed("both_ways", room, () -> {
            up.copy(device, host, half);
            down.copy(host + half, device + half, half);
            up.await();
            down.await();
        });
        // A copy within one memory reads and writes it, so its bytes count twice.
        speed("hbm", room, () -> {
            up.copy(device, device + half, half);
            up.await();
        });
        speed("dram_one_thread", room, () -> pinned.copyFrom(pinned.asSlice(half)));
        sleepingCopy(device, host);
    }

    /** Times one large copy and one of 4 KiB, each from the call until it has ended. */
    void link(String name, long to, long from) {
        var stream = new ProbeStream(probe);
        speed(name, room, () -> {
            stream.copy(to, from, room);
            stream.await();
        });
        latency(name + "_latency_seconds", 1, () -> {
            stream.copy(to, from, SMALL);
            stream.await();
        });
    }

    /** The runtime sleeps on an event where a probe's stream spins, and waking takes time. */
    private void sleepingCopy(long device, long host) {
        var streams = new Streams(probe.context);
        probe.onClose(streams::close);
        probe.context.run(() -> streams.open(true));
        latency("sleeping_copy_latency_seconds", 1, () -> streams.transfer(Call.UPLOAD, device, host, SMALL));
    }

    /** Times scattered pieces of 4 KiB with one wait at the end: first a call for each, then one call for all. */
    public void batches() {
        long device = probe.allocate(2 * SMALL * PIECES);
        long host = probe.allocatePinned(2 * SMALL * PIECES).address();
        var stream = new ProbeStream(probe);
        Runnable queue = () -> {
            for (long at = 0; at < 2 * SMALL * PIECES; at += 2 * SMALL) {
                probe.context.check(Call.UPLOAD, device + at, host + at, SMALL, stream.handle);
            }
        };
        var calls = new Samples();
        latency("queued_piece_seconds", PIECES, () -> {
            calls.time(queue);
            stream.await();
        });
        figures.accept("copy_call_seconds", calls.median() / PIECES);
        try (Arena arena = Arena.ofConfined()) {
            long to = series(arena, device, 2 * SMALL);
            long from = series(arena, host, 2 * SMALL);
            long sizes = series(arena, SMALL, 0);
            long attributes =
                    arena.allocateFrom(JAVA_INT, IN_STREAM_ORDER, 0, 0, 0, 0, 0).address();
            long firsts = arena.allocate(JAVA_LONG).address();
            latency("batched_piece_seconds", PIECES, () -> {
                probe.checkOptional(Call.BATCH, to, from, sizes, PIECES, attributes, firsts, 1, stream.handle);
                stream.await();
            });
        }
    }

    private static long series(Arena arena, long first, long step) {
        long[] values = LongStream.range(0, PIECES).map(i -> first + i * step).toArray();
        return arena.allocateFrom(JAVA_LONG, values).address();
    }

    private void speed(String name, long bytes, Runnable work) {
        figures.accept(name + "_bytes_per_second", bytes / Samples.median(rounds, work));
    }

    private void latency(String key, int copies, Runnable work) {
        figures.accept(key, probe.context.with(() -> Samples.median(rounds * SMALL_ROUNDS_FACTOR, work)) / copies);
    }
}
