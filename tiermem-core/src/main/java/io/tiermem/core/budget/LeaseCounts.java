package io.tiermem.core.budget;

import java.util.concurrent.atomic.LongAdder;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/**
 * A tenant's hits and open leases. Every lease changes them, so a thread mostly does that without an atomic instruction.
 *
 * <p>A thread's id chooses a cell, which only its owner writes. A thread takes over the cell of one that has ended, and
 * uses the shared adders while a live one has it. So any number of threads need only a fixed number of cells. A sum has
 * every change that happened before it, and may lack those that are being made.
 */
public final class LeaseCounts {
    private static final int CELLS = 128;

    private static final class Cell {
        final Thread owner;
        long hits;
        long open;

        /** These keep the next cell's counts off the same cache line. */
        @SuppressWarnings({"unused", "MultiVariableDeclaration"})
        long pad1, pad2, pad3, pad4, pad5, pad6;

        Cell(Thread owner) {
            this.owner = owner;
        }
    }

    /** Replaced and summed under this object's monitor. A thread that reads it without can only miss another's cell. */
    private final @Nullable Cell[] cells = new Cell[CELLS];

    private final LongAdder sharedHits = new LongAdder();
    private final LongAdder sharedOpen = new LongAdder();

    @SuppressWarnings("ReferenceEquality") // A subclass of Thread may override equals.
    public void add(long hits, long open) {
        Thread thread = Thread.currentThread();
        int index = (int) thread.threadId() & (CELLS - 1);
        Cell cell = cells[index];
        if (cell != null && cell.owner == thread) {
            cell.hits += hits;
            cell.open += open;
        } else {
            addShared(hits, open);
            if (vacant(cell)) {
                takeOver(index);
            }
        }
    }

    private void addShared(long hits, long open) {
        sharedHits.add(hits);
        sharedOpen.add(open);
    }

    private static boolean vacant(@Nullable Cell cell) {
        return cell == null || !cell.owner.isAlive();
    }

    private synchronized void takeOver(int index) {
        Cell old = cells[index];
        if (vacant(old)) {
            cells[index] = new Cell(Thread.currentThread());
            if (old != null) {
                addShared(old.hits, old.open);
            }
        }
    }

    public long hits() {
        return sum(sharedHits, cell -> cell.hits);
    }

    public long open() {
        return sum(sharedOpen, cell -> cell.open);
    }

    private synchronized long sum(LongAdder shared, ToLongFunction<Cell> count) {
        long sum = shared.sum();
        for (Cell cell : cells) {
            sum += cell == null ? 0 : count.applyAsLong(cell);
        }
        return sum;
    }
}
