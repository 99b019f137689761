package io.tiermem.core.kv;
import io.tiermem.core.kv.policy.Policy;

import io.tiermem.api.extension.BlockKey;
import io.tiermem.api.spi.Folder;
import io.tiermem.core.kv.Loads.Load;
import io.tiermem.core.kv.Slots.Slot;
import io.tiermem.core.kv.store.BlockFiles;
import io.tiermem.core.kv.store.Entry;
import io.tiermem.core.kv.store.Recovery;
import io.tiermem.core.page.Access;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;

/**
 * A cache's use of its folder: it writes committed blocks behind, and reads them back. Reads and writes have separate
 * queues. Methods need the lock unless they wait.
 */
final class Disk implements Source {

    /** A request that has ended, and the writes that its policy should see first. */
    private record Use(List<BlockKey> chain, long mark) {}

    final Slots slots;
    private final Parts parts;
    private final BlockFiles files;
    private final Backlog backlog;
    private final Upkeep upkeep;
    private final Queue<Use> uses = new ArrayDeque<>();
    private final WriteBehind writes;
    private int reading;

    /** Whether a read has missed its deadline, and none has ended since. */
    private boolean stuck;

    Disk(Parts parts, BlockFiles files, Policy<BlockKey> policy) {
        this.parts = parts;
        this.files = files;
        slots = new Slots(policy, parts.catalog::leftALevel);
        backlog = new Backlog(parts.memory);
        upkeep = new Upkeep(parts, files, slots);
        writes = new WriteBehind(parts, this, files, slots, backlog, upkeep);
    }

    /** Takes in what the folder holds. Call it without the lock. */
    void recover() {
        Recovery found = Recovery.run(files, parts.catalog.horizon());
        parts.monitor.run(() -> {
            slots.expect(found.blocks().size());
            for (Recovery.Found block : found.blocks()) {
                slots.addRecovered(block.slot(), block.entry());
                parts.catalog.recovered(block.entry().key(), block.entry().usedAt());
            }
            found.free().stream().forEach(slots::addFree);
            slots.soiled.or(found.soiled());
            upkeep.start();
        });
    }

    /** A stalled transfer keeps its frame, so reads and writes each get a small part of the memory. */
    @Override
    public int window() {
        return Math.clamp(parts.memory.frames.capacity / 8, 1, Folder.QUEUE_DEPTH * files.own.longestRun);
    }

    @Override
    public boolean ready() {
        return reading < Folder.QUEUE_DEPTH;
    }

    boolean idle() {
        return reading == 0 && writes.idle();
    }

    @Override
    public boolean joins(List<Load> run, Load next) {
        int last = slots.number(run.getLast().key);
        return run.size() < files.own.longestRun && last >= 0 && slots.number(next.key) == last + 1;
    }

    @Override
    public boolean stuck() {
        return stuck;
    }

    @Override
    public void late() {
        stuck = reading > 0;
        parts.counters.error("gave up waiting for its folder", files + " is slow; raise the cache's deadline");
    }

    @Override
    public void read(List<Load> run, BiConsumer<Load, Boolean> ending) {
        if (!slots.readable(run.getFirst().key)) {
            parts.soon(() -> parts.monitor.run(() -> ending.accept(run.getFirst(), false)));
            return;
        }
        List<Slot> used = new ArrayList<>();
        run.forEach(load -> used.add(Objects.requireNonNull(slots.use(load.key))));
        List<Entry> entries =
                used.stream().map(slot -> Objects.requireNonNull(slot.entry)).toList();
        long byteSize = run.size() * files.own.slotBytes;
        var intact = new BitSet();
        reading++;
        parts.transfer(
                run.stream().map(load -> load.frame).toList(),
                Access.OVERWRITE,
                job -> files.folder.submit(byteSize, false, job),
                bytes -> {
                    intact.or(files.own.read(used.getFirst().number, entries, bytes));
                    parts.host.moved(byteSize, false);
                    return CompletableFuture.completedFuture(true);
                },
                (_, failure) -> {
                    reading--;
                    stuck = false;
                    parts.counters.folderReads += intact.cardinality();
                    for (int i = 0; i < run.size(); i++) {
                        if (!intact.get(i)) {
                            parts.counters.error(
                                    "could not read a block",
                                    failure == null ? files.own.damage(used.get(i).number) : failure);
                            slots.drop(used.get(i));
                        }
                        slots.leave(used.get(i));
                        ending.accept(run.get(i), intact.get(i));
                    }
                });
    }

    /** Queues a block's write. Of a chain that is longer than the quota, the start is what is worth keeping. */
    void offer(BlockKey key, Frame frame) {
        if (!slots.contains(key) && frame.depth < files.capacity) {
            backlog.add(key, frame);
        }
    }

    void withdraw(Frame frame) {
        backlog.withdraw(frame);
    }

    void letGo() {
        backlog.letGo();
    }

    void used(List<BlockKey> chain) {
        uses.add(new Use(chain, backlog.mark()));
    }

    void step() {
        writes.step();
        while (!uses.isEmpty() && (!backlog.holding() || backlog.endedBefore(uses.element().mark))) {
            List<BlockKey> chain = uses.remove().chain;
            slots.request(chain);
            upkeep.used(chain);
        }
        upkeep.step();
        if (!upkeep.ready()) {
            backlog.letGo();
        }
    }

    /** Waits until what was committed and used so far is durable. */
    void flush() {
        long mark = parts.monitor.get(backlog::mark);
        upkeep.sync(() -> () -> backlog.endedBefore(mark) && (uses.isEmpty() || uses.element().mark > mark), () -> {});
        parts.monitor.run(writes::requireNoneLost);
    }

    /** Waits until the blocks that were dropped are erased, and those of a tenant that have other sizes. */
    void erase(long tenant) {
        upkeep.sync(slots::settled, () -> files.eraseOthers(entry -> entry.key().tenant() == tenant));
    }

    /** Lets go of the folder. Transfers that are still in flight fail. */
    void close() {
        upkeep.close(this::idle);
    }
}
