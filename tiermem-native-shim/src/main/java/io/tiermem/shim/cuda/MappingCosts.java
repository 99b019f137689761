package io.tiermem.shim.cuda;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.IntConsumer;
import java.util.function.ObjDoubleConsumer;
import java.util.stream.LongStream;

/**
 * Times the driver's calls that make, map and pin memory. Each measurement runs in a process of its own, so one that
 * fails leaves its handles to the end of that process.
 */
public final class MappingCosts {
    private static final int READ_WRITE = 3;
    private static final int MOST_HANDLES = 16;
    private static final int WARM_UP_CALLS = 20_000;

    private final GpuProbe probe;
    private final Context context;
    private final long room;
    private final int rounds;
    private final ObjDoubleConsumer<String> figures;
    private final long properties;
    private final long access;

    /** Prepares to measure in {@code room} bytes of each side's memory. Larger sizes are left out. */
    @SuppressWarnings("MustBeClosedChecker") // The probe closes the arena.
    public MappingCosts(GpuProbe probe, long room, int rounds, ObjDoubleConsumer<String> figures) {
        this.probe = probe;
        this.room = room;
        this.rounds = rounds;
        this.figures = figures;
        context = probe.context;
        Arena arena = Arena.ofShared();
        probe.onClose(arena::close);
        properties = Handles.properties(context, arena).address();
        access = arena.allocateFrom(JAVA_INT, Handles.ON_DEVICE, context.device, READ_WRITE)
                .address();
        // The quickest calls take a microsecond, so Java's way to the driver must be compiled first.
        for (int call = 0; call < WARM_UP_CALLS; call++) {
            var _ = context.driver.deviceCount();
        }
    }

    private long[] sizes() {
        return LongStream.of(2L << 20, 32L << 20, 128L << 20)
                .filter(size -> size <= room)
                .toArray();
    }

    private static String key(String call, long size) {
        return call + "_" + (size >> 20) + "mib_seconds";
    }

    /** Times each call in the life of a handle. */
    public void mapping() {
        context.run(() -> {
            long base = reserve(room);
            for (long size : sizes()) {
                Map<String, Samples> calls = new LinkedHashMap<>();
                for (int round = 0; round < rounds; round++) {
                    liveAndDie(base, size, calls);
                }
                calls.forEach((call, samples) -> figures.accept(key(call, size), samples.median()));
            }
        });
    }

    /** Several handles live at once, so that the driver cannot just hand back the one that it last took. */
    private void liveAndDie(long base, long size, Map<String, Samples> calls) {
        long[] handles = new long[(int) Math.min(MOST_HANDLES, room / size)];
        Map<String, IntConsumer> steps = new LinkedHashMap<>();
        steps.put("create", i -> handles[i] = context.get(Call.CREATE, size, properties, 0));
        steps.put("map", i -> context.check(Call.MAP, base + i * size, size, 0, handles[i], 0));
        steps.put("grant", i -> context.check(Call.SET_ACCESS, base + i * size, size, access, 1));
        steps.put("unmap", i -> context.check(Call.UNMAP, base + i * size, size));
        steps.put("release", i -> context.check(Call.RELEASE, handles[i]));
        steps.forEach((call, step) -> {
            Samples samples = calls.computeIfAbsent(call, _ -> new Samples());
            for (int i = 0; i < handles.length; i++) {
                int handle = i;
                samples.time(() -> step.accept(handle));
            }
        });
    }

    private long reserve(long size) {
        long base = context.get(Call.ADDRESS_RESERVE, size, 0, 0, 0);
        probe.onClose(() -> context.free(Call.ADDRESS_FREE, base, size));
        return base;
    }

    /** Times pinning and unpinning host memory that already has its pages. */
    public void pinning() {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment host = arena.allocate(room, PAGE_SIZE).fill((byte) 1);
            context.run(() -> {
                for (long size : sizes()) {
                    var register = new Samples();
                    var unregister = new Samples();
                    for (int round = 0; round < rounds; round++) {
                        register.time(() -> probe.checkOptional(Call.REGISTER, host.address(), size, 0));
                        unregister.time(() -> context.check(Call.UNREGISTER, host.address()));
                    }
                    figures.accept(key("register", size), register.median());
                    figures.accept(key("unregister", size), unregister.median());
                }
            });
        }
    }

    /**
     * Times a queue of copies, about as long a run of remapping other memory, and both together. The overlap is the share
     * of the shorter that was hidden: 0 if they run in series, and 1 if they do not hinder one another.
     */
    public void overlap() {
        long device = probe.allocate(room / 2);
        long host = probe.allocatePinned(room / 2).address();
        var stream = new ProbeStream(probe);
        Runnable queue = () -> {
            for (long at = 0; at + PAGE_SIZE <= room / 2; at += PAGE_SIZE) {
                stream.copy(device + at, host + at, PAGE_SIZE);
            }
        };
        context.run(() -> {
            long base = reserve(PAGE_SIZE);
            long handle = probe.keep(Call.RELEASE, context.get(Call.CREATE, PAGE_SIZE, properties, 0));
            double copies = Samples.median(rounds, () -> {
                queue.run();
                stream.await();
            });
            double once = Samples.median(rounds, () -> remap(base, handle, 1));
            int times = Math.clamp(Math.round(copies / once), 1, 10_000);
            double mapping = Samples.median(rounds, () -> remap(base, handle, times));
            double both = Samples.median(rounds, () -> {
                queue.run();
                remap(base, handle, times);
                stream.await();
            });
            figures.accept("copies_alone_seconds", copies);
            figures.accept("mapping_alone_seconds", mapping);
            figures.accept("copies_with_mapping_seconds", both);
            figures.accept("mapping_overlap", (copies + mapping - both) / Math.min(copies, mapping));
        });
    }

    private void remap(long address, long handle, int times) {
        for (int time = 0; time < times; time++) {
            context.check(Call.MAP, address, PAGE_SIZE, 0, handle, 0);
            context.check(Call.SET_ACCESS, address, PAGE_SIZE, access, 1);
            context.check(Call.UNMAP, address, PAGE_SIZE);
        }
    }

    /** Times opening memory to the first GPU that can reach it, and that GPU's copies from it. */
    public void peer() {
        int ordinal = firstPeer();
        try (GpuProbe peer = GpuProbe.open(ordinal, Long.BYTES);
                Arena arena = Arena.ofConfined()) {
            long grant = arena.allocateFrom(JAVA_INT, Handles.ON_DEVICE, peer.context.device, READ_WRITE)
                    .address();
            long source = context.with(() -> {
                long base = reserve(room);
                context.check(
                        Call.MAP,
                        base,
                        room,
                        0,
                        probe.keep(Call.RELEASE, context.get(Call.CREATE, room, properties, 0)),
                        0);
                probe.onClose(() -> context.free(Call.UNMAP, base, room));
                context.check(Call.SET_ACCESS, base, room, access, 1);
                var granting = new Samples();
                granting.time(() -> context.check(Call.SET_ACCESS, base, room, grant, 1));
                figures.accept("peer_grant_seconds", granting.median());
                return base;
            });
            var costs = new CopyCosts(peer, room, rounds, figures);
            costs.link("peer", peer.allocate(room), source);
        }
    }

    private int firstPeer() {
        for (int other = 0; other < context.driver.deviceCount(); other++) {
            if (other != context.ordinal
                    && context.get(Call.CAN_ACCESS_PEER, context.driver.device(other), context.device) != 0) {
                return other;
            }
        }
        throw new UnsupportedOperationException("no other GPU reaches this one");
    }
}
