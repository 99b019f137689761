package io.tiermem.shim.cuda;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.DeviceStore;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Set;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.LongSupplier;
import java.util.stream.IntStream;

/** The GPUs of one runtime, and what they share. */
public final class Gpus {
    /** Makes the driver calls that are asked for under the core's lock. Closing does what is left of them. */
    final ThreadPoolExecutor chores = new ThreadPoolExecutor(
            0,
            1,
            30,
            TimeUnit.SECONDS,
            new LinkedBlockingQueue<>(),
            Context.threads(),
            new ThreadPoolExecutor.DiscardPolicy());

    final PinnedSlabs pinned = new PinnedSlabs(chores);
    final DriveReads drives = new DriveReads();

    private final List<Gpu> gpus = new ArrayList<>();
    private final Deque<Runnable> closers = new ArrayDeque<>();
    /** Held for reading by each job, so that closing frees nothing under a copy. */
    private final ReentrantReadWriteLock use = new ReentrantReadWriteLock();

    private boolean closed;

    private Gpus() {}

    /** Opens some GPUs, or all of them for an empty list. */
    public static Gpus open(List<Integer> ordinals) {
        if (Set.copyOf(ordinals).size() < ordinals.size()) {
            throw new TierMemException(Reason.BAD_INPUT, "The GPUs " + ordinals + " repeat one; name each once");
        }
        Driver driver = Driver.start();
        var group = new Gpus();
        try {
            for (int ordinal : ordinals.isEmpty()
                    ? IntStream.range(0, driver.deviceCount()).boxed().toList()
                    : ordinals) {
                var context = new Context(driver, ordinal);
                group.onClose(context::release);
                group.gpus.add(context.with(() -> new Gpu(group, context)));
            }
            group.gpus.forEach(gpu -> group.gpus.forEach(gpu::meet));
            group.onClose(group.pinned::close);
            group.drives.startCuFile();
        } catch (RuntimeException | Error e) {
            group.close();
            throw e;
        }
        return group;
    }

    /** Returns the GPUs in the order in which they were named. */
    public List<DeviceStore> stores() {
        return List.copyOf(gpus);
    }

    /** Returns what must be told whenever a DRAM frame is used or released. */
    public PinnedSlabs pinnedDram() {
        return pinned;
    }

    void onClose(Runnable closer) {
        closers.push(closer);
    }

    /** Does the work of a job, or throws if the GPUs are closed. */
    long get(LongSupplier work) {
        use.readLock().lock();
        try {
            if (closed) {
                throw Driver.unavailable("The runtime has closed its GPUs; build another");
            }
            return work.getAsLong();
        } finally {
            use.readLock().unlock();
        }
    }

    void run(Runnable work) {
        var _ = get(() -> {
            work.run();
            return 0;
        });
    }

    /** Waits for the copies in flight, and frees all but the open spaces. The DRAM frames must still be mapped. */
    public void close() {
        chores.shutdown();
        use.writeLock().lock();
        try {
            closed = true;
            var _ = Context.onOneThread(() -> {
                while (!closers.isEmpty()) {
                    closers.pop().run();
                }
                return true;
            });
        } finally {
            use.writeLock().unlock();
        }
    }
}
