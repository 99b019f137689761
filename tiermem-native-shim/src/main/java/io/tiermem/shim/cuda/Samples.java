package io.tiermem.shim.cuda;

import java.util.ArrayList;
import java.util.List;

/** The times that some work has taken. */
public final class Samples {
    private final List<Long> nanos = new ArrayList<>();

    /** Returns the median seconds of some rounds of work, after one that is not timed. */
    public static double median(int rounds, Runnable work) {
        work.run();
        var samples = new Samples();
        for (int round = 0; round < rounds; round++) {
            samples.time(work);
        }
        return samples.median();
    }

    /** Returns the median in seconds. */
    public double median() {
        return Math.max(1, nanos.stream().sorted().toList().get(nanos.size() / 2)) / 1e9;
    }

    /** Does some work, and adds its time. */
    public void time(Runnable work) {
        long start = System.nanoTime();
        work.run();
        nanos.add(System.nanoTime() - start);
    }
}
