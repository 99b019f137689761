package io.tiermem.shim.cuda;

import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Consumer;

/**
 * The copies of one urgency on one GPU, in a stream for each direction of the link. The streams do not wait for the
 * engine's default stream, and a job sleeps on an event where waiting for the stream would spin.
 */
final class Streams {
    private static final int NON_BLOCKING = 1;
    private static final int BLOCKING_AND_UNTIMED = 3;
    /** The driver clamps it to the most urgent that the GPU has. */
    private static final int URGENT = -100;

    /** False once the driver has refused a batch of copies. */
    volatile boolean batches = true;

    private final Context context;
    private final List<Long> streams = new ArrayList<>();
    private final Queue<Long> events = new ConcurrentLinkedQueue<>();

    Streams(Context context) {
        this.context = context;
    }

    /** The context must be current. */
    void open(boolean demand) {
        for (int direction = 0; direction < 2; direction++) {
            streams.add(context.get(Call.STREAM_CREATE, NON_BLOCKING, demand ? URGENT : 0));
        }
    }

    /** Copies or sets some bytes, and waits until that has ended, even if it fails. */
    void transfer(Call call, long to, long from, long byteSize) {
        fly(call != Call.DOWNLOAD, flight -> flight.start(call, to, from, byteSize));
    }

    /** Has some work start copies in one direction, and waits until they have ended, even if it fails. */
    void fly(boolean toDevice, Consumer<Flight> work) {
        context.run(() -> {
            var flight = new Flight(this, context, streams.get(toDevice ? 0 : 1), toDevice);
            try {
                work.accept(flight);
                flight.finish();
            } finally {
                flight.end();
            }
        });
    }

    /** The context must be current. */
    long takeEvent() {
        Long spare = events.poll();
        return spare != null ? spare : context.get(Call.EVENT_CREATE, BLOCKING_AND_UNTIMED);
    }

    void giveEvent(long event) {
        events.add(event);
    }

    void close() {
        events.forEach(event -> context.free(Call.EVENT_DESTROY, event));
        streams.forEach(stream -> context.free(Call.STREAM_DESTROY, stream));
    }
}
