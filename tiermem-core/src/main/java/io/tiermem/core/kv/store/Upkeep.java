package io.tiermem.core.kv.store;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.extension.BlockKey;
import io.tiermem.api.spi.Folder;
import io.tiermem.api.spi.Platform;
import io.tiermem.core.kv.memory.Counters;
import io.tiermem.core.kv.memory.Holdings;
import io.tiermem.core.kv.store.Slots.Slot;
import io.tiermem.core.sync.Alarm;
import io.tiermem.core.sync.Monitor;
import io.tiermem.core.transfer.Transfer;
import io.tiermem.core.transfer.TransferQueue;
import io.tiermem.core.transfer.Urgency;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.SequencedSet;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The folder's work apart from moving blocks, one job at a time: growing its files, erasing slots, storing times of use
 * and syncing. After several failures in a row the folder rests from writing, for a time that doubles while failures go
 * on, unless someone is waiting for it. Needs the lock.
 */
final class Upkeep {
    private static final long LEAST_GROWTH = 64L << 20;
    private static final long MOST_GROWTH = 1L << 30;
    private static final int BATCH = 64;
    private static final int ATTEMPTS = 3;

    /**
     * A caller's request for a sync. Once its condition holds, its work and all due upkeep run, and the files are
     * synced.
     */
    static final class Sync {
        final BooleanSupplier condition;
        final Runnable work;
        boolean done;

        @Nullable
        TierMemException failure;

        Sync(BooleanSupplier condition, Runnable work) {
            this.condition = condition;
            this.work = work;
        }
    }

    private final Platform platform;
    private final BlockFiles files;
    private final Slots slots;
    private final Losses losses;
    private final Holdings holdings;
    private final Counters counters;
    private final FolderAccount account;
    private final TransferQueue<Sync> jobs;

    /** The blocks that were used after the time in their record. */
    private final SequencedSet<BlockKey> unstamped = new LinkedHashSet<>();

    private final List<Sync> syncs = new ArrayList<>();

    /** Counts the steps of jobs, which tells a long job from a stalled one. */
    private final AtomicLong progress = new AtomicLong();

    private final Backoff rests = new Backoff(Duration.ofMillis(100), Duration.ofSeconds(30));

    /** It is set while the folder rests. */
    private final Alarm rest;

    private boolean running;
    private boolean erasing;
    private int waiters;
    private int slotCount;
    private long reportedBytes;

    /** How many of the cache's writes a sync has made durable. */
    private long syncedWrites;

    private long failedSyncs;

    /** How many writes and jobs in a row have failed. */
    private int failuresInARow;

    /** How many jobs in a row have failed without erasing anything. */
    private int fruitlessJobs;

    private @Nullable TierMemException failure;

    /** The time before which the files do not try to grow, as the drive was full. */
    private long fullUntil;

    Upkeep(
            Platform platform,
            Monitor monitor,
            BlockFiles files,
            Slots slots,
            Losses losses,
            Holdings holdings,
            Counters counters,
            FolderAccount account) {
        this.platform = platform;
        this.files = files;
        this.slots = slots;
        this.losses = losses;
        this.holdings = holdings;
        this.counters = counters;
        this.account = account;
        jobs = new TransferQueue<>(monitor, 1);
        rest = monitor.alarm(() -> {});
        fullUntil = platform.nanoTime();
    }

    void start() {
        running = true;
        resized();
    }

    private void resized() {
        slotCount = files.own.slots();
        long bytes = running ? files.byteSize() : 0;
        account.countGrowth(bytes - reportedBytes);
        reportedBytes = bytes;
    }

    boolean running() {
        return running;
    }

    /** Returns whether the folder takes writes. */
    boolean ready() {
        return running && (!rest.isSet() || waiters > 0);
    }

    /** Returns whether a job is running, which may be using slots. */
    boolean busy() {
        return jobs.running() > 0;
    }

    /** Returns whether the files have fewer slots than the quota allows. */
    boolean belowQuota() {
        return slotCount < files.capacity;
    }

    boolean awaited() {
        return waiters > 0;
    }

    long progress() {
        return progress.get() + losses.writes();
    }

    /** Counts the syncs that may have lost bytes. A write that was in flight during one must be made again. */
    long failedSyncs() {
        return failedSyncs;
    }

    /** Returns the folder's last failure. */
    TierMemException failure() {
        return failure != null
                ? failure
                : new TierMemException(Reason.IO, files + " had no free slot; check its drive");
    }

    /** Returns whether its latest write or job has failed. */
    boolean failing() {
        return failuresInARow > 0;
    }

    void worked() {
        failuresInARow = 0;
        rests.reset();
    }

    void failed(String what, TierMemException why) {
        failure = why;
        if (running) {
            counters.error(what, why.getMessage());
            if (++failuresInARow >= ATTEMPTS && !rest.isSet()) {
                rest.set(rests.nextNanos());
            }
        }
    }

    void used(List<BlockKey> chain) {
        chain.stream().filter(slots::readable).forEach(unstamped::add);
    }

    /** Grows the files if few slots are free, and returns whether waiting may bring a free one. */
    boolean makeRoom() {
        boolean mayGrow = belowQuota() && platform.nanoTime() - fullUntil >= 0;
        if (mayGrow && !busy() && slots.free() < Folder.QUEUE_DEPTH) {
            long slotBytes = files.own.slotBytes;
            long bytes = Math.clamp(slotCount * slotBytes / 2, LEAST_GROWTH, MOST_GROWTH);
            job(() -> files.grow(Math.ceilDiv(bytes, slotBytes)), this::grown);
        }
        return mayGrow || erasing || (fruitlessJobs < ATTEMPTS && !slots.needsErase.isEmpty());
    }

    private void grown(@Nullable TierMemException why) {
        int before = slotCount;
        resized();
        for (int number = before; number < slotCount; number++) {
            slots.addFree(number);
        }
        if (why != null) {
            failure = why;
            counters.error("could not grow its folder", why.getMessage());
            if (why.reason() == Reason.NO_CAPACITY || ++failuresInARow >= ATTEMPTS) {
                fullUntil = platform.nanoTime() + rests.nextNanos();
            }
        }
    }

    void step() {
        if (busy() || !ready()) {
            return;
        }
        List<Sync> due = syncs.isEmpty()
                ? List.of()
                : syncs.stream().filter(sync -> sync.condition.getAsBoolean()).toList();
        if (!due.isEmpty()) {
            syncs.removeAll(due);
            tidy(Integer.MAX_VALUE, due);
        } else if ((!slots.needsErase.isEmpty() || unstamped.size() >= BATCH)
                && !(rest.isSet() && fruitlessJobs >= ATTEMPTS)) {
            tidy(BATCH, List.of());
        }
    }

    /**
     * Starts a job that erases up to {@code most} slots and stores as many times of use. If any syncs are due, it then
     * syncs the files once for all of them.
     */
    private void tidy(int most, List<Sync> due) {
        int[] toErase = slots.needsErase.stream().limit(most).toArray();
        Arrays.stream(toErase).forEach(slots.needsErase::clear);
        erasing = toErase.length > 0;
        Map<Slot, Entry> stamps = new LinkedHashMap<>();
        while (stamps.size() < most && !unstamped.isEmpty()) {
            Slot slot = slots.use(unstamped.removeFirst());
            if (slot != null) {
                stamps.put(slot, Objects.requireNonNull(slot.entry).at(holdings.usedAt(slot.key)));
            }
        }
        long writes = losses.writes();
        var erased = new AtomicInteger();
        var synced = new AtomicBoolean();
        Runnable work = () -> {
            try {
                for (; erased.get() < toErase.length; erased.incrementAndGet()) {
                    files.own.erase(toErase[erased.get()]);
                    progress.incrementAndGet();
                }
                stamps.forEach((slot, entry) -> files.own.stamp(slot.number, entry));
                due.forEach(sync -> sync.work.run());
            } finally {
                if (!due.isEmpty()) {
                    files.own.sync();
                    synced.set(true);
                }
            }
        };
        job(work, why -> {
            erasing = false;
            Arrays.stream(toErase, 0, erased.get()).forEach(slots::addFree);
            Arrays.stream(toErase, erased.get(), toErase.length).forEach(slots.needsErase::set);
            stamps.keySet().forEach(slots::leave);
            fruitlessJobs = why == null || erased.get() > 0 ? 0 : fruitlessJobs + 1;
            if (why != null) {
                // A failed write may have spoiled a record, so the next sync must write all of these again.
                stamps.keySet().forEach(slot -> unstamped.add(slot.key));
                failed("could not update its folder", why);
            }
            if (synced.get()) {
                syncedWrites = writes;
                losses.forgetAll(key -> slots.writtenBy(key, writes));
            } else if (why != null && !due.isEmpty()) {
                syncFailed(why);
            }
            for (Sync sync : due) {
                sync.done = true;
                sync.failure = why;
            }
        });
    }

    /**
     * The kernel reports a failed sync once, and the next may succeed although the bytes are gone. So the blocks that
     * were not yet durable must be written again. If the files were deleted, all are lost, but can still be read.
     */
    private void syncFailed(TierMemException why) {
        boolean deleted = why.reason() == Reason.FILE_CHANGED;
        failedSyncs += deleted ? 0 : 1;
        for (Slot slot : slots.writtenAfter(deleted ? 0 : syncedWrites)) {
            losses.add(slot.key, -1, why);
            if (!deleted) {
                slots.drop(slot.key);
            }
        }
    }

    private void job(Runnable work, Consumer<@Nullable TierMemException> ending) {
        jobs.start(Urgency.BACKGROUND, Transfer.blocking(job -> files.folder.submit(0, true, job), work, why -> {
            progress.addAndGet(why == null ? 1 : 0);
            ending.accept(why);
        }));
    }

    /** Queues a sync. Until {@link #endWait} the folder keeps writing, even after failures. */
    void beginWait(Sync sync) {
        waiters++;
        fruitlessJobs = 0;
        fullUntil = platform.nanoTime();
        syncs.add(sync);
    }

    void endWait(Sync sync) {
        waiters--;
        syncs.remove(sync);
    }

    /** Stops, and returns how many slots the files need, or -1 if a transfer may be using any. */
    int stop(boolean transfersIdle) {
        int needed = running && !busy() && transfersIdle ? slots.needed(slotCount) : -1;
        running = false;
        rest.clear();
        resized();
        return needed;
    }
}
