package io.tiermem.sim;

/** A memory, a drive or a link between two: its figures, and what its reads and its writes contend for. */
record Part(Profile profile, Link reads, Link writes) {
    /** One direction of a part. */
    record Hop(Link link, double bytesPerSecond, long latencyNanos) {
        double nanosFor(long bytes) {
            return bytes * 1e9 / bytesPerSecond;
        }
    }

    /** Returns a part whose reads and writes take turns. */
    static Part shared(Profile profile, Clock clock) {
        var link = new Link(clock);
        return new Part(profile, link, link);
    }

    /** Returns a part that reads and writes at once. */
    static Part duplex(Profile profile, Clock clock) {
        return new Part(profile, new Link(clock), new Link(clock));
    }

    Hop read() {
        return new Hop(reads, profile.bandwidth(), profile.latency().toNanos());
    }

    Hop write() {
        return new Hop(writes, profile.writeBandwidth(), profile.latency().toNanos());
    }

    void throttle(double share) {
        reads.throttle(share);
        writes.throttle(share);
    }
}
