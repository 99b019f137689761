package io.tiermem.core.budget;

import java.util.Arrays;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;

/** A limit on the pages written in any 24 hours. It counts by the hour, so a write weighs for up to 25. */
public final class WriteBudget {
    private static final long HOUR = TimeUnit.HOURS.toNanos(1);

    public final long pagesPerDay;
    private final long[] hours = new long[25];
    private final LongSupplier clock;
    private final long start;
    private long hour;
    private long spent;

    public WriteBudget(long pagesPerDay, LongSupplier clock) {
        this.pagesPerDay = pagesPerDay;
        this.clock = clock;
        start = clock.getAsLong();
    }

    /** Forgets the writes that are more than a day old. */
    private void advance() {
        long current = (clock.getAsLong() - start) / HOUR;
        if (current != hour) {
            for (long next = Math.max(hour + 1, current - hours.length + 1); next <= current; next++) {
                hours[(int) (next % hours.length)] = 0;
            }
            hour = current;
            spent = Arrays.stream(hours).sum();
        }
    }

    public boolean hasRoom() {
        if (spent >= pagesPerDay) {
            advance();
        }
        return spent < pagesPerDay;
    }

    /** Books a write that is decided on, or with -1 one that is called off. */
    public void spend(int pages) {
        advance();
        hours[(int) (hour % hours.length)] += pages;
        spent += pages;
    }
}
