package io.tiermem.shim.cuda;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.function.ToLongFunction;

/** The work that one job has put on a stream, and has yet to wait for. The context is current throughout. */
final class Flight {
    /** {@code CU_MEMCPY_SRC_ACCESS_ORDER_STREAM}. */
    private static final int IN_STREAM_ORDER = 1;

    private static final int ATTRIBUTES_BYTES = 24;

    final boolean toDevice;

    private final Streams streams;
    private final Context context;
    private final long stream;
    /** The events of its two marks, or zero before one is needed. */
    private final long[] events = new long[2];

    private boolean unfinished;

    Flight(Streams streams, Context context, long stream, boolean toDevice) {
        this.streams = streams;
        this.context = context;
        this.stream = stream;
        this.toDevice = toDevice;
    }

    /** Starts one copy or fill. */
    void start(Call call, long to, long from, long byteSize) {
        unfinished = true;
        context.check(call, to, from, byteSize, stream);
    }

    /** Starts copies that may run in any order, in one call if the driver can. */
    void start(List<Copy> copies) {
        if (copies.size() > 1 && streams.batches && startBatch(copies)) {
            return;
        }
        for (Copy copy : copies) {
            start(toDevice ? Call.UPLOAD : Call.DOWNLOAD, target(copy), source(copy), copy.byteSize());
        }
    }

    private long target(Copy copy) {
        return toDevice ? copy.device() : copy.host();
    }

    private long source(Copy copy) {
        return toDevice ? copy.host() : copy.device();
    }

    /** Returns false if the driver has no batches or refuses this one. Making any of its copies again does no harm. */
    private boolean startBatch(List<Copy> copies) {
        unfinished = true;
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment attributes = arena.allocate(ATTRIBUTES_BYTES, Long.BYTES);
            attributes.set(JAVA_INT, 0, IN_STREAM_ORDER);
            int result = context.call(
                    Call.BATCH,
                    array(arena, copies, this::target),
                    array(arena, copies, this::source),
                    array(arena, copies, Copy::byteSize),
                    copies.size(),
                    attributes.address(),
                    arena.allocateFrom(JAVA_LONG, 0).address(),
                    1,
                    stream);
            if (result == Driver.NOT_SUPPORTED || result == Driver.INVALID_VALUE) {
                streams.batches = false;
            } else if (result != 0) {
                throw context.failure(Call.BATCH, result);
            }
            return result == 0;
        }
    }

    private static long array(Arena arena, List<Copy> copies, ToLongFunction<Copy> field) {
        return arena.allocateFrom(JAVA_LONG, copies.stream().mapToLong(field).toArray())
                .address();
    }

    /** Moves mark 0 or 1 to the end of the work started so far. */
    void mark(int mark) {
        if (events[mark] == 0) {
            events[mark] = streams.takeEvent();
        }
        context.check(Call.EVENT_RECORD, events[mark], stream);
    }

    void await(int mark) {
        context.check(Call.EVENT_WAIT, events[mark]);
    }

    /** Waits for all that was started. */
    void finish() {
        if (unfinished) {
            mark(0);
            await(0);
            unfinished = false;
        }
    }

    /** Gives the events back. After a failure it first waits for what still runs, as that uses the caller's memory. */
    void end() {
        if (unfinished) {
            context.call(Call.STREAM_WAIT, stream);
        }
        for (long event : events) {
            if (event != 0) {
                streams.giveEvent(event);
            }
        }
    }
}
