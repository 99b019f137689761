package io.tiermem.core.kv.store;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Folder;
import io.tiermem.core.kv.memory.Counters;
import io.tiermem.core.kv.memory.Counters.Count;
import io.tiermem.core.kv.memory.Frame;
import io.tiermem.core.kv.memory.FrameBytes;
import io.tiermem.core.kv.memory.Holdings;
import io.tiermem.core.kv.memory.Memory;
import io.tiermem.core.kv.store.Backlog.Write;
import io.tiermem.core.kv.store.Slots.Slot;
import io.tiermem.core.page.Access;
import io.tiermem.core.sync.Monitor;
import io.tiermem.core.transfer.Transfer;
import io.tiermem.core.transfer.TransferQueue;
import io.tiermem.core.transfer.Urgency;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/**
 * Writes the backlog to the folder, in runs of adjacent slots. A block of a run that failed is tried again alone, and
 * after {@value #ATTEMPTS} failures it is lost until a flush or a later request offers it again. Needs the lock.
 */
final class WriteBehind {
    private static final int ATTEMPTS = 3;

    private record Placed(Write write, Slot slot) {}

    final Backlog backlog;

    private final BlockFiles files;
    private final Slots slots;
    private final Upkeep upkeep;
    private final Losses losses;
    private final Memory memory;
    private final FrameBytes frameBytes;
    private final Holdings holdings;
    private final Counters counters;
    private final FolderAccount account;
    private final TransferQueue<Write> queue;
    private final TierMemException overBudget = new TierMemException(
            Reason.NO_CAPACITY, "The write budget for the day is spent; raise writesPerDay, or store less");

    /** The run that is being gathered. It refers to its frames. */
    private final List<Placed> run = new ArrayList<>();

    private int blocksInFlight;

    WriteBehind(
            Monitor monitor,
            BlockFiles files,
            Slots slots,
            Upkeep upkeep,
            Losses losses,
            Memory memory,
            FrameBytes frameBytes,
            Holdings holdings,
            Counters counters,
            FolderAccount account) {
        this.files = files;
        this.slots = slots;
        this.upkeep = upkeep;
        this.losses = losses;
        this.memory = memory;
        this.frameBytes = frameBytes;
        this.holdings = holdings;
        this.counters = counters;
        this.account = account;
        queue = new TransferQueue<>(monitor, Folder.QUEUE_DEPTH);
        backlog = new Backlog(memory, queue);
    }

    boolean idle() {
        return blocksInFlight == 0;
    }

    /**
     * Starts what writes it can, up to a number of blocks in flight. {@code reading} says that reads are using slots.
     */
    void step(int window, boolean reading) {
        for (Write next = backlog.peek();
                next != null && blocksInFlight < window && upkeep.ready();
                next = backlog.peek()) {
            if (!joinsRun(next)) {
                send();
            }
            if (!queue.hasSlot(Urgency.BACKGROUND) || !place(next, reading)) {
                break;
            }
        }
        send();
    }

    private boolean joinsRun(Write next) {
        return !run.isEmpty()
                && run.size() < files.own.longestRun
                && next.attempts + run.getLast().write.attempts == 0
                && slots.nextFree() == run.getLast().slot.number + 1;
    }

    /** Adds a write to the run or gives it up, and returns false if it must wait for a slot. */
    private boolean place(Write write, boolean reading) {
        if (slots.contains(write.key)) {
            var _ = backlog.withdraw(write.frame);
            return true;
        }
        boolean roomIsComing = upkeep.makeRoom();
        // While a deletion waits, dropped slots must be erased. A write to one could still be in flight when it
        // returns.
        boolean mayOverwrite = !upkeep.awaited();
        if (slots.free() == 0 && roomIsComing && (!mayOverwrite || slots.needsErase.isEmpty())) {
            return false;
        } else if (!account.mayWrite()) {
            giveUp(write, overBudget);
            return true;
        }
        Slot slot = slots.claim(write.key, mayOverwrite, this::evicted);
        if (slot != null) {
            blocksInFlight++;
            account.spendWrite(files.own.slotBytes);
            memory.retain(write.frame);
            backlog.dequeue(write);
            run.add(new Placed(write, slot));
        } else if (reading || !idle() || upkeep.busy()) {
            return false;
        } else {
            giveUp(write, upkeep.failure());
        }
        return true;
    }

    private void giveUp(Write write, TierMemException why) {
        var _ = backlog.withdraw(write.frame);
        losses.add(write.key, write.order, why);
    }

    /** A block that has to make way before the folder has reached its quota is lost. */
    private void evicted(Slot slot) {
        if (slot.writeNumber > 0 && upkeep.belowQuota()) {
            losses.add(slot.key, -1, upkeep.failure());
        } else {
            losses.forget(slot.key);
        }
    }

    private void send() {
        if (run.isEmpty()) {
            return;
        }
        List<Placed> sent = List.copyOf(run);
        run.clear();
        List<Frame> frames = sent.stream().map(one -> one.write.frame).toList();
        List<Entry> entries = sent.stream()
                .map(one -> new Entry(one.write.key, holdings.usedAt(one.write.key), one.write.frame.depth(), 0))
                .toList();
        long byteSize = sent.size() * files.own.slotBytes;
        long failedSyncs = upkeep.failedSyncs();
        Transfer<List<Entry>> transfer = frameBytes.transfer(
                frames,
                Access.READ,
                job -> files.folder.submit(byteSize, true, job),
                bytes ->
                        CompletableFuture.completedFuture(files.own.write(sent.getFirst().slot.number, entries, bytes)),
                (stored, failure) -> {
                    blocksInFlight -= sent.size();
                    if (stored != null && failedSyncs == upkeep.failedSyncs()) {
                        succeeded(sent, stored);
                    } else {
                        failed(sent, failure != null ? failure : upkeep.failure());
                    }
                    sent.forEach(one -> slots.leave(one.slot));
                });
        queue.start(Urgency.BACKGROUND, transfer);
        frames.forEach(memory::release);
    }

    private void succeeded(List<Placed> sent, List<Entry> stored) {
        for (int i = 0; i < sent.size(); i++) {
            Placed placed = sent.get(i);
            placed.slot.entry = stored.get(i);
            placed.slot.writeNumber = losses.countWrite();
            backlog.ended(placed.write);
        }
        counters.add(Count.FOLDER_WRITES, sent.size());
        account.countTransfer(sent.size() * files.own.slotBytes, true);
        upkeep.worked();
    }

    private void failed(List<Placed> sent, TierMemException failure) {
        upkeep.failed("could not write a block", failure);
        for (Placed placed : sent) {
            Write write = placed.write;
            // The block counts as lost until it is durable, unless it was deleted meanwhile.
            if (slots.drop(placed.slot)) {
                losses.add(write.key, write.order, failure);
            }
            if (++write.attempts >= ATTEMPTS || !backlog.retry(write)) {
                backlog.ended(write);
            }
        }
    }
}
