package io.tiermem.shim.cuda;

/** A CUDA stream of a probe, apart from the runtime's. Open it after the memory that it copies, so that it closes first. */
public final class ProbeStream {
    private static final int NON_BLOCKING = 1;

    final long handle;

    private final Context context;

    /** Opens a stream that closes with the probe. */
    public ProbeStream(GpuProbe probe) {
        context = probe.context;
        handle = probe.keep(Call.STREAM_DESTROY, context.with(() -> context.get(Call.STREAM_CREATE, NON_BLOCKING, 0)));
        probe.onClose(() -> context.free(Call.STREAM_WAIT, handle));
    }

    /** Queues one {@code cuMemcpyAsync}. */
    public void copy(long to, long from, long byteSize) {
        context.run(() -> context.check(Call.COPY, to, from, byteSize, handle));
    }

    /** Waits for all that has been queued. */
    public void await() {
        context.run(() -> context.check(Call.STREAM_WAIT, handle));
    }
}
