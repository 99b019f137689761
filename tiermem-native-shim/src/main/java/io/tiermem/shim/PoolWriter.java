package io.tiermem.shim;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.extension.BlockKey;
import io.tiermem.shim.PoolSlots.Entry;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * One change to a pool. A writer owns a part from its claim until it gives it up, one part at a time, and stores nowhere
 * else. A key has a choice of eight parts, so a writer that is stopped in one is in nobody's way. An attachment has one
 * writer at a time, as the kernel does not tell its threads apart.
 */
final class PoolWriter {
    private static final long PATIENCE = TimeUnit.MILLISECONDS.toNanos(50);
    private static final long CLOCK_SLACK = TimeUnit.MINUTES.toMicros(1);
    private static final long FREE = Long.MIN_VALUE;

    /** The slot of a part that is the best to take. A lower cost is more free slots, or else an older block. */
    private record Victim(int part, int slot, long cost) {}

    private final PoolMemory memory;
    private final PoolLayout layout;
    private final PoolSlots slots;

    PoolWriter(PoolMemory memory) {
        this.memory = memory;
        layout = memory.layout();
        slots = new PoolSlots(memory);
    }

    boolean write(BlockKey key, MemorySegment from, @Nullable Duration lifetime) {
        long now = PoolSlots.now();
        long expires = lifetime == null
                ? Long.MAX_VALUE
                : now + Math.clamp(TimeUnit.MICROSECONDS.convert(lifetime), 0, Long.MAX_VALUE - now);
        if (expires <= now) {
            return false;
        }
        Entry present = new PoolReader(memory).find(key);
        boolean has = present != null && present.expires() == expires && slots.read(present, PoolSlots.scratch());
        if (!has) {
            // Whatever the clock does, it must come after what it replaces, and after the tenant's tombstones.
            long latest =
                    slots.find(key).stream().mapToLong(Entry::written).max().orElse(0);
            long written = Math.max(now, 1 + Math.max(latest, new PoolTombstones(memory).until(key.tenant())));
            has = patiently(() -> store(key, from, written, expires));
        }
        dropOlderCopies(key);
        return has;
    }

    private boolean store(BlockKey key, MemorySegment from, long written, long expires) {
        var reader = new PoolReader(memory);
        List<Victim> choices = Arrays.stream(layout.partsFor(PoolLayout.hash(key)))
                .mapToObj(part -> victim(part, reader))
                .sorted(Comparator.comparingLong(Victim::cost))
                .toList();
        for (Victim choice : choices) {
            int part = choice.part();
            if (owning(part, () -> slots.publish(victim(part, reader).slot(), key, from, written, expires))) {
                return true;
            }
        }
        return false;
    }

    private Victim victim(int part, PoolReader reader) {
        long future = PoolSlots.now() + CLOCK_SLACK;
        int best = layout.firstSlot(part);
        long oldest = Long.MAX_VALUE;
        int free = 0;
        for (int slot = layout.firstSlot(part); slot < layout.endSlot(part); slot++) {
            Entry entry = slots.entry(slot);
            // Blocks from before the clock was set back must not stay until it has caught up.
            long age = entry == null || !reader.isLive(entry) ? FREE : entry.written() > future ? 0 : entry.written();
            free += age == FREE ? 1 : 0;
            if (age < oldest) {
                oldest = age;
                best = slot;
            }
        }
        return new Victim(part, best, free > 0 ? -free : oldest);
    }

    /** Each of two racing writers publishes before it looks, so at least one sees both copies. */
    private void dropOlderCopies(BlockKey key) {
        List<Entry> copies = slots.find(key);
        for (Entry older : copies.subList(0, Math.max(0, copies.size() - 1))) {
            patiently(() -> owning(older.part(), () -> {
                if (older.equals(slots.entry(older.slot()))) {
                    slots.withdraw(older.slot());
                }
            }));
        }
    }

    /** Erases a tenant's blocks, and hides those in parts that other writers do not give up. */
    void delete(long tenant) {
        List<Integer> left = new ArrayList<>();
        var tombstones = new PoolTombstones(memory);
        for (int part = 0; part < layout.parts(); part++) {
            if (!erase(part, tenant, tombstones)) {
                left.add(part);
            }
        }
        patiently(() -> {
            left.removeIf(part -> erase(part, tenant, tombstones));
            return left.isEmpty();
        });
        long newest = Long.MIN_VALUE;
        for (int part : left) {
            for (int slot = layout.firstSlot(part); slot < layout.endSlot(part); slot++) {
                Entry entry = slots.entry(slot);
                newest = entry != null && entry.key().tenant() == tenant ? Math.max(newest, entry.written()) : newest;
            }
        }
        if (newest > tombstones.until(tenant) && !PoolTombstones.add(memory, tenant, newest)) {
            throw new TierMemException(
                    Reason.NO_CAPACITY,
                    "Cannot delete all of a tenant's blocks, as stopped processes hold parts of the pool;"
                            + " resume or end them, and delete again");
        }
    }

    /** Says whether nothing is left to erase in a part. A slot without an entry may have been the tenant's too. */
    private boolean erase(int part, long tenant, PoolTombstones tombstones) {
        for (int next = layout.firstSlot(part); next < layout.endSlot(part); next++) {
            if (mustErase(next, tenant, tombstones)) {
                return owning(part, () -> {
                    for (int slot = layout.firstSlot(part); slot < layout.endSlot(part); slot++) {
                        if (mustErase(slot, tenant, tombstones)) {
                            slots.erase(slot);
                        }
                    }
                });
            }
        }
        return true;
    }

    private boolean mustErase(int slot, long tenant, PoolTombstones tombstones) {
        Entry entry = slots.entry(slot);
        return entry == null ? !slots.isClean(slot) : entry.key().tenant() == tenant || tombstones.hide(entry);
    }

    /** Changes a part unless another writer has it, and then erases what was deleted there while it was held. */
    private boolean owning(int part, Runnable change) {
        if (!memory.claim(PoolLayout.part(part))) {
            return false;
        }
        try {
            change.run();
            var tombstones = new PoolTombstones(memory);
            for (int slot = layout.firstSlot(part); slot < layout.endSlot(part); slot++) {
                Entry entry = slots.entry(slot);
                if (entry != null && tombstones.hide(entry)) {
                    slots.erase(slot);
                }
            }
            return true;
        } finally {
            memory.giveUp(PoolLayout.part(part));
        }
    }

    private static boolean patiently(BooleanSupplier attempt) {
        long start = System.nanoTime();
        while (!attempt.getAsBoolean()) {
            if (System.nanoTime() - start > PATIENCE) {
                return false;
            }
            LockSupport.parkNanos(200_000);
        }
        return true;
    }
}
