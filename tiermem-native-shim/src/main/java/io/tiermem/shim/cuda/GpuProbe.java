package io.tiermem.shim.cuda;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.charset.StandardCharsets.US_ASCII;

import io.tiermem.api.Sizes;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * Uses a GPU as an engine would, apart from the runtime: it runs a kernel on device addresses, and copies plainly.
 * Closing it frees all that was taken through it. What the driver does not support throws {@link
 * UnsupportedOperationException}.
 */
public final class GpuProbe implements AutoCloseable {
    private static final int BLOCKS = 256;
    private static final int THREADS = 256;
    private static final long DEFAULT_STREAM = 0;

    final Context context;

    private final Deque<Runnable> closers = new ArrayDeque<>();
    private long kernel;
    private long counter;
    private long wrongSoFar;
    private long pinned;
    private long plain;

    /** Returns the name and size of each GPU, or throws if there is none. It makes no context. */
    public static List<String> describeAll() {
        Driver driver = Driver.start();
        return IntStream.range(0, driver.deviceCount())
                .map(driver::device)
                .mapToObj(device -> driver.name(device) + " with " + Sizes.format(driver.memory(device)))
                .toList();
    }

    /** Returns whether a device's name is that of the tests' double of the driver, whose speed means nothing. */
    public static boolean isDouble(String name) {
        return name.startsWith("Test double");
    }

    /** Returns the word at an index of the pattern that the kernel writes and checks. */
    public static long word(long seed, long index) {
        return (seed + index) * 0x9E3779B97F4A7C15L;
    }

    /** Opens a GPU, with buffers for plain copies of up to {@code byteSize}. */
    public static GpuProbe open(int ordinal, long byteSize) {
        var probe = new GpuProbe(new Context(Driver.start(), ordinal));
        try {
            probe.context.run(() -> probe.load(byteSize));
        } catch (RuntimeException e) {
            probe.close();
            throw e;
        }
        return probe;
    }

    private GpuProbe(Context context) {
        this.context = context;
        closers.push(context::release);
    }

    private void load(long byteSize) {
        try (Arena arena = Arena.ofConfined()) {
            long module = keep(
                    Call.MODULE_UNLOAD,
                    context.get(Call.MODULE_LOAD, arena.allocateFrom(source()).address()));
            kernel = context.get(
                    Call.MODULE_FUNCTION,
                    module,
                    arena.allocateFrom("tiermem_pattern").address());
        }
        counter = allocate(Long.BYTES);
        context.check(Call.SET, counter, 0, Long.BYTES, DEFAULT_STREAM);
        context.check(Call.STREAM_WAIT, DEFAULT_STREAM);
        plain = allocate(byteSize);
        pinned = allocatePinned(byteSize).address();
    }

    /** Returns the address of some new memory on the GPU. */
    public long allocate(long byteSize) {
        return keep(Call.FREE, context.with(() -> context.get(Call.ALLOCATE, byteSize)));
    }

    /** Returns some new pinned memory on the host. */
    public MemorySegment allocatePinned(long byteSize) {
        long address = context.with(() -> context.get(Call.HOST_ALLOCATE, byteSize, 0));
        return Driver.segment(keep(Call.HOST_FREE, address), byteSize);
    }

    /** Returns the bytes that are free on the GPU. */
    public long freeMemory() {
        try (Arena arena = Arena.ofConfined()) {
            long total = arena.allocate(JAVA_LONG).address();
            return context.with(() -> context.get(Call.MEMORY_INFO, total));
        }
    }

    /** Returns the newest CUDA that the driver supports, such as 13.2. */
    public String cudaVersion() {
        long version = context.get(Call.DRIVER_VERSION);
        return version / 1000 + "." + version % 1000 / 10;
    }

    /** Returns a handle, after noting the call that frees it. */
    long keep(Call free, long handle) {
        onClose(() -> context.free(free, handle));
        return handle;
    }

    void onClose(Runnable closer) {
        closers.push(closer);
    }

    /** Makes a call that some drivers lack or refuse. The context must be current. */
    void checkOptional(Call call, long... arguments) {
        int result = context.call(call, arguments);
        if (result == Driver.NOT_SUPPORTED) {
            throw new UnsupportedOperationException("the driver does not support " + call.symbol);
        } else if (result != 0) {
            throw context.failure(call, result);
        }
    }

    static String source() {
        try (InputStream in = Objects.requireNonNull(GpuProbe.class.getResourceAsStream("pattern.ptx"))) {
            return new String(in.readAllBytes(), US_ASCII);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Has the kernel write a pattern over whole words. */
    public void write(long address, long byteSize, long seed) {
        context.run(() -> {
            launch(address, byteSize, seed, 0);
            context.check(Call.STREAM_WAIT, DEFAULT_STREAM);
        });
    }

    /** Has the kernel count the words that differ from a pattern. */
    public synchronized long countWrong(long address, long byteSize, long seed) {
        startCheck(address, byteSize, seed);
        return finishChecks();
    }

    /** Launches the kernel to compare some words with a pattern, and does not wait for it. */
    public void startCheck(long address, long byteSize, long seed) {
        context.run(() -> launch(address, byteSize, seed, counter));
    }

    /** Waits for the checks that have been started, and returns how many words they found wrong. */
    public long finishChecks() {
        context.run(() -> context.check(Call.PLAIN_COPY, pinned, counter, Long.BYTES));
        long before = wrongSoFar;
        wrongSoFar = Driver.segment(pinned, Long.BYTES).get(JAVA_LONG, 0);
        return wrongSoFar - before;
    }

    private void launch(long address, long byteSize, long seed, long wrong) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment values = arena.allocateFrom(JAVA_LONG, address, byteSize / Long.BYTES, seed, wrong);
            long[] pointers = LongStream.range(0, 4)
                    .map(index -> values.address() + index * Long.BYTES)
                    .toArray();
            long parameters = arena.allocateFrom(JAVA_LONG, pointers).address();
            context.check(Call.LAUNCH, kernel, BLOCKS, 1, 1, THREADS, 1, 1, 0, DEFAULT_STREAM, parameters, 0);
        }
    }

    /** Makes one {@code cuMemcpy} between pinned host memory and the GPU, and waits for it. */
    public void copyPlainly(long byteSize, boolean toDevice) {
        context.run(() -> {
            context.check(Call.PLAIN_COPY, toDevice ? plain : pinned, toDevice ? pinned : plain, byteSize);
            context.check(Call.STREAM_WAIT, DEFAULT_STREAM);
        });
    }

    @Override
    public void close() {
        if (kernel != 0) {
            context.free(Call.STREAM_WAIT, DEFAULT_STREAM);
            kernel = 0;
        }
        while (!closers.isEmpty()) {
            closers.pop().run();
        }
    }
}
