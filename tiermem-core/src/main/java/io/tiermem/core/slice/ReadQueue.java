package io.tiermem.core.slice;

import io.tiermem.api.spi.Platform;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.SequencedMap;

/** The reads that have not started, in order. Leases have slots of their own, so they never wait behind hints. */
final class ReadQueue {
    record Job(Frame frame, Read read, Hold hold, boolean demand) {}

    private final Deque<Job> demanded = new ArrayDeque<>();
    private final SequencedMap<Read, Job> hinted = new LinkedHashMap<>();
    private int demandsRunning;
    private int hintsRunning;
    private long hintedBytes;

    void add(Job job) {
        if (job.demand) {
            demanded.add(job);
        } else {
            hinted.put(job.read, job);
            hintedBytes += job.frame.key.byteSize();
        }
    }

    /** Moves a hint's read among the demands, if it has not started. */
    void promote(Read read) {
        Job job = hinted.remove(read);
        if (job != null) {
            hintedBytes -= job.frame.key.byteSize();
            demanded.add(new Job(job.frame, read, job.hold, true));
        }
    }

    /** Takes the jobs that may start now. */
    List<Job> start() {
        List<Job> jobs = new ArrayList<>();
        for (; demandsRunning < Platform.QUEUE_DEPTH && !demanded.isEmpty(); demandsRunning++) {
            jobs.add(demanded.remove());
        }
        for (; demandsRunning + hintsRunning < Platform.QUEUE_DEPTH && !hinted.isEmpty(); hintsRunning++) {
            jobs.add(hinted.remove(hinted.sequencedKeySet().getFirst()));
        }
        return jobs;
    }

    void ended(Job job) {
        if (job.demand) {
            demandsRunning--;
        } else {
            hintsRunning--;
            hintedBytes -= job.frame.key.byteSize();
        }
    }

    /** Returns the size of the reads for hints that have not ended. */
    long hintedBytes() {
        return hintedBytes;
    }
}
