package io.tiermem.core.kv.store;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.extension.BlockKey;
import io.tiermem.api.spi.Folder;
import io.tiermem.api.spi.Platform;
import io.tiermem.core.kv.memory.BlockLoad;
import io.tiermem.core.kv.memory.Counters;
import io.tiermem.core.kv.memory.Counters.Count;
import io.tiermem.core.kv.memory.Frame;
import io.tiermem.core.kv.memory.FrameBytes;
import io.tiermem.core.kv.memory.Holdings;
import io.tiermem.core.kv.memory.Memory;
import io.tiermem.core.kv.memory.Source;
import io.tiermem.core.kv.memory.Waits;
import io.tiermem.core.kv.policy.Policy;
import io.tiermem.core.kv.store.Backlog.Write;
import io.tiermem.core.kv.store.Slots.Slot;
import io.tiermem.core.page.Access;
import io.tiermem.core.sync.Monitor;
import io.tiermem.core.transfer.Transfer;
import io.tiermem.core.transfer.TransferQueue;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A cache's use of its folder: it writes committed blocks behind, and reads them back. Reads and writes have separate
 * queues. Methods need the lock unless they wait.
 */
public final class FolderLink implements Source, Sink {
    /**
     * The chain of a request that has ended. The folder's policy hears of it once the writes before {@code mark} have
     * ended, so that the blocks are there to be ranked.
     */
    private record Use(List<BlockKey> chain, long mark) {}

    /** While a write stalls, at most this many ended requests wait for it before the policy hears of them. */
    private static final int MOST_USES = 4096;

    private final Platform platform;
    private final Monitor monitor;
    private final Waits waits;
    private final BlockFiles files;
    private final Memory memory;
    private final FrameBytes frameBytes;
    private final Counters counters;
    private final FolderAccount account;
    private final Slots slots;
    private final Losses losses;
    private final Upkeep upkeep;
    private final WriteBehind writes;
    private final Backlog backlog;
    private final TransferQueue<BlockLoad> reads;
    private final Queue<Use> uses = new ArrayDeque<>();
    private final TierMemException tooSlow;

    /** A stalled transfer keeps its frames, so reads and writes each get only this many. */
    private final int window;

    /** Whether a read has missed its deadline, and none has ended since. */
    private boolean stuck;

    public FolderLink(
            Platform platform,
            Monitor monitor,
            Waits waits,
            BlockFiles files,
            Policy<BlockKey> policy,
            Memory memory,
            FrameBytes frameBytes,
            Holdings holdings,
            Counters counters,
            FolderAccount account) {
        this.platform = platform;
        this.monitor = monitor;
        this.waits = waits;
        this.files = files;
        this.memory = memory;
        this.frameBytes = frameBytes;
        this.counters = counters;
        this.account = account;
        slots = new Slots(policy, holdings);
        losses = new Losses(files.capacity);
        upkeep = new Upkeep(platform, monitor, files, slots, losses, holdings, counters, account);
        writes =
                new WriteBehind(monitor, files, slots, upkeep, losses, memory, frameBytes, holdings, counters, account);
        backlog = writes.backlog;
        reads = new TransferQueue<>(monitor, Folder.QUEUE_DEPTH);
        window = Math.clamp(memory.capacity / 8, 1, Folder.QUEUE_DEPTH * files.own.longestRun);
        tooSlow = new TierMemException(
                Reason.TIMEOUT,
                "They were evicted before " + files + " could take them; use a faster drive or more memory, or give"
                        + " the cache a deadline of more than 2 seconds so that requests wait for writes");
        memory.onRemoval((_, frame) -> leftMemory(frame));
    }

    /** Takes in what the folder holds, apart from blocks last used before some time. Call it without the lock. */
    public void recover(long horizon) {
        Recovery found = Recovery.run(files, horizon);
        monitor.run(() -> {
            long now = platform.currentTimeMillis();
            slots.expect(found.blocks().size());
            found.blocks().forEach(block -> slots.addRecovered(block.slot(), block.entry(), now));
            found.free().stream().forEach(slots::addFree);
            slots.needsErase.or(found.needsErase());
            upkeep.start();
        });
    }

    public int size() {
        return slots.size();
    }

    @Override
    public TransferQueue<BlockLoad> reads() {
        return reads;
    }

    @Override
    public boolean hasRoom(int blocksInFlight) {
        return blocksInFlight < window && reads.running() < Folder.QUEUE_DEPTH;
    }

    /** A batch of small blocks takes any slots, up to its size. Beyond that, it goes on only as one row of slots. */
    @Override
    public boolean joins(List<BlockLoad> run, BlockLoad next) {
        if (run.size() < files.own.longestScatteredRun()) {
            return has(next.key);
        }
        int number = slots.number(next.key);
        return run.size() < files.own.longestRun
                && number == slots.number(run.getLast().key) + 1
                && number == slots.number(run.getFirst().key) + run.size();
    }

    @Override
    public boolean has(BlockKey key) {
        return slots.readable(key);
    }

    @Override
    public boolean stuck() {
        return stuck;
    }

    @Override
    public void late() {
        stuck = reads.running() > 0;
        counters.error("gave up waiting for its folder", files + " is slow; raise the cache's deadline");
    }

    @Override
    public Transfer<BitSet> read(List<BlockLoad> run, BiConsumer<BlockLoad, Boolean> ending) {
        List<Slot> used = new ArrayList<>();
        run.forEach(load -> used.add(Objects.requireNonNull(slots.use(load.key))));
        List<Entry> entries =
                used.stream().map(slot -> Objects.requireNonNull(slot.entry)).toList();
        int[] numbers = used.stream().mapToInt(slot -> slot.number).toArray();
        long byteSize = run.size() * files.own.slotBytes;
        Map<Integer, TierMemException> failures = new HashMap<>();
        return frameBytes.transfer(
                run.stream().map(load -> load.frame).toList(),
                Access.OVERWRITE,
                job -> files.folder.submit(byteSize, false, job),
                bytes -> CompletableFuture.completedFuture(
                        files.own.readWhatIsReadable(numbers, entries, bytes, failures)),
                (intact, failure) -> {
                    stuck = false;
                    if (intact != null) {
                        counters.add(Count.FOLDER_READS, intact.cardinality());
                        account.countTransfer(byteSize, false);
                    }
                    for (int i = 0; i < run.size(); i++) {
                        boolean arrived = intact != null && intact.get(i);
                        if (!arrived) {
                            unreadable(used.get(i), failure != null ? failure : failures.get(numbers[i]));
                        }
                        slots.leave(used.get(i));
                        ending.accept(run.get(i), arrived);
                    }
                });
    }

    private void unreadable(Slot slot, @Nullable TierMemException failure) {
        TierMemException why =
                failure != null ? failure : new TierMemException(Reason.DAMAGED, files.own.damage(slot.number));
        counters.error("could not read a block", why.getMessage());
        if (slots.drop(slot) && slot.writeNumber > 0) {
            losses.add(slot.key, -1, why);
        }
    }

    /**
     * Queues a block's write, unless the folder has it. Of a chain that is longer than the quota, only the start is
     * written.
     */
    public void offer(BlockKey key, Frame frame) {
        if (!slots.contains(key) && frame.depth() < files.capacity) {
            backlog.add(key, frame);
        }
    }

    private void leftMemory(Frame frame) {
        Write write = backlog.withdraw(frame);
        if (write != null) {
            shed(write.key, write.order);
        }
    }

    /** Notes that a block which is not in memory was left out, because the folder stalls or fails. */
    public void leftOut(BlockKey key, int depth) {
        if (depth < files.capacity) {
            shed(key, -1);
        }
    }

    private void shed(BlockKey key, long order) {
        if (!slots.contains(key)) {
            TierMemException why = upkeep.failing() ? upkeep.failure() : tooSlow;
            losses.add(key, order, why);
            counters.add(Count.SHED_WRITES, 1);
            counters.warnOnce("did not store some blocks", why.getMessage());
        }
    }

    @Override
    public boolean takes(int depth) {
        return upkeep.ready() && depth < files.capacity;
    }

    @Override
    public boolean owes(Frame frame) {
        BlockKey key = frame.key();
        return upkeep.ready() && key != null && !has(key) && (backlog.contains(frame) || slots.contains(key));
    }

    @Override
    public long oldestOpen() {
        return backlog.oldestOpen();
    }

    @Override
    public long written() {
        return losses.writes();
    }

    @Override
    public void writesStalled() {
        letGo();
        counters.error("gave up waiting for its folder", files + " is slow; raise the cache's deadline");
    }

    /**
     * Removes a block on purpose. Call it before the block is removed from memory, so that it does not count as lost.
     */
    public void drop(BlockKey key) {
        Frame frame = memory.get(key);
        if (frame != null) {
            var _ = backlog.withdraw(frame);
        }
        slots.drop(key);
        losses.forget(key);
    }

    /** Returns whether blocks that wait to be written are keeping their frames from being evicted. */
    public boolean holdsFrames() {
        return backlog.holdsFrames();
    }

    /** Lets those blocks be evicted unwritten. */
    public void letGo() {
        backlog.letGo();
    }

    public void used(List<BlockKey> chain) {
        uses.add(new Use(chain, backlog.mark()));
    }

    public void step() {
        writes.step(window, reads.running() > 0);
        while (!uses.isEmpty()
                && (!backlog.holding() || uses.size() > MOST_USES || backlog.endedBefore(uses.element().mark))) {
            List<BlockKey> chain = uses.remove().chain;
            slots.request(chain);
            upkeep.used(chain);
        }
        upkeep.step();
        if (!upkeep.ready()) {
            backlog.letGo();
        }
    }

    /** Waits until what was committed and used so far is durable, or throws and says what is not. */
    public void flush() {
        long mark = monitor.get(() -> {
            losses.keys().forEach(this::offerAgain);
            return backlog.mark();
        });
        TierMemException failure = sync(
                mark,
                () -> () -> backlog.endedBefore(mark) && (uses.isEmpty() || uses.element().mark > mark),
                () -> {});
        monitor.run(() -> losses.requireNoneBefore(mark));
        if (failure != null) {
            throw failure;
        }
    }

    private void offerAgain(BlockKey key) {
        Frame frame = memory.get(key);
        if (frame != null) {
            offer(key, frame);
        }
    }

    /**
     * Waits until the dropped blocks are erased from the drive, along with a tenant's blocks in the files of other
     * block sizes.
     */
    public void erase(long tenant) {
        monitor.run(() -> losses.forgetAll(key -> key.tenant() == tenant));
        TierMemException failure = sync(
                0, slots::settled, () -> files.eraseOthers(entry -> entry.key().tenant() == tenant));
        if (failure != null) {
            throw failure;
        }
    }

    /**
     * Waits for a condition, and then erases the dropped slots, stores the times of use, does some work and syncs the
     * files. What becomes due after that is not waited for, so a busy cache cannot hold the caller up.
     *
     * @param mark the writes before this place are waited for; while one of them hangs, later ones are no progress
     * @param condition is asked for the condition under the lock, as the wait begins
     * @return why that failed, or null; if the folder stalls, it throws
     */
    private @Nullable TierMemException sync(long mark, Supplier<BooleanSupplier> condition, Runnable work) {
        Upkeep.Sync sync = monitor.get(() -> {
            var wish = new Upkeep.Sync(condition.get(), work);
            upkeep.beginWait(wish);
            return wish;
        });
        Supplier<Long> progress = () -> backlog.endedBefore(mark) ? mark + upkeep.progress() : backlog.oldestOpen();
        try {
            if (!waits.awaitProgress(() -> !upkeep.running() || sync.done, progress, waits.timeoutNanos)
                    || !monitor.read(() -> sync.done)) {
                throw new TierMemException(
                        Reason.TIMEOUT,
                        files + " did nothing for " + TimeUnit.NANOSECONDS.toMillis(waits.timeoutNanos) + " ms, with "
                                + monitor.read(backlog::size) + " KV blocks still to write; check its drive");
            }
        } finally {
            monitor.run(() -> upkeep.endWait(sync));
        }
        return sync.failure == null
                ? null
                : new TierMemException(Reason.IO, String.valueOf(sync.failure.getMessage()), sync.failure);
    }

    /**
     * Closes the files, and if nothing is in flight cuts off the free slots at their end. Other transfers then fail.
     */
    public void close() {
        int needed = monitor.get(() -> upkeep.stop(reads.running() == 0 && writes.idle()));
        try {
            if (needed >= 0) {
                files.own.resize(needed);
            }
        } catch (TierMemException _) {
            // The free slots stay, which does no harm.
        } finally {
            files.close();
        }
    }
}
