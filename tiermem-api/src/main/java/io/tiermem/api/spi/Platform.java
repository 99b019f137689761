package io.tiermem.api.spi;

import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The tiers, clock and threads of one runtime. */
public interface Platform extends AutoCloseable {
    /** The most jobs of one urgency that the core keeps in flight for one side: the host, or a device. */
    int QUEUE_DEPTH = 8;

    /** Returns the size of a page and a frame, a power of two. */
    long pageSize();

    boolean emulated();

    long nanoTime();

    /** Returns the time on a clock that goes on between runtimes. */
    long currentTimeMillis();

    Signal newSignal();

    FrameStore dram();

    /** Returns the CXL tier if the settings asked for one. */
    @Nullable
    FrameStore cxl();

    /** Returns the GPUs that the settings asked for. */
    List<DeviceStore> devices();

    /** Returns a drive for each scratch folder of the settings. */
    List<Drive> drives();

    /** Returns the DRAM budget for a user who names none. */
    long defaultDramBudget();

    /** Returns the most bytes that the process may hold in DRAM and CXL together. */
    default long hostMemoryLimit() {
        return Long.MAX_VALUE;
    }

    /** Returns how many separate mappings the runtime's spaces may have in all. */
    long mappingLimit();

    FileSpace map(Path file);

    /** Opens and locks a folder, making it if need be. It stays usable after the platform has closed. */
    Folder folder(Path path);

    /** Reserves addresses for writable memory. A vacant page must not be touched. */
    Space reserve(long byteSize);

    /**
     * Runs a job later, never on the caller's stack. The places say what it moves, one page, so that an emulated
     * machine can charge the time; a job that only remaps names none.
     */
    default void submit(@Nullable Place from, @Nullable Place to, boolean demand, Runnable job) {
        submit(from, to, pageSize(), demand, job);
    }

    /** Runs a job that moves this many bytes. */
    void submit(@Nullable Place from, @Nullable Place to, long bytes, boolean demand, Runnable job);

    /**
     * Ends the job that calls it, with the action that reports its outcome. A real machine runs the action at once. An
     * emulated one first lets the time pass that the job's calls to a GPU's driver would have taken.
     */
    default void finish(Runnable report) {
        report.run();
    }

    /**
     * Runs an action after a delay, never on the caller's stack or on a thread that runs jobs, so it may block. Returns
     * what calls it off. An action without delay runs even if the platform closes first.
     */
    Runnable after(long delayNanos, Runnable action);

    /** Stops the threads and frees the frames. Spaces that are still open stay readable until they close. */
    @Override
    void close();
}
