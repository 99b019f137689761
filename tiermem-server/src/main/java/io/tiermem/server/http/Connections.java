package io.tiermem.server.http;

import java.time.Duration;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.SequencedSet;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;

/**
 * What all connections may take together. When there are too many, or their bodies are too large, the client that has
 * taken longest to send its request makes way, so slow ones cannot lock others out. Only Netty's thread may use it.
 */
final class Connections {
    private static final long LEAST_BODY_ROOM = 64 << 20;
    private static final int LARGEST_BODIES = 4;

    final int mostBodyBytes;
    final Duration patience;

    /** The bodies that are arriving or being parsed. Any thread may take from it. */
    final AtomicLong bodyBytes = new AtomicLong();

    private final int mostConnections;
    private final Set<Connection> open = new HashSet<>();

    /** The connections for whose request the server is waiting, the oldest first. */
    private final SequencedSet<Connection> awaited = new LinkedHashSet<>();

    Connections(int mostConnections, int mostBodyBytes, Duration patience) {
        this.mostConnections = mostConnections;
        this.mostBodyBytes = mostBodyBytes;
        this.patience = patience;
    }

    void opened(Connection connection) {
        open.add(connection);
        if (open.size() > mostConnections) {
            Connection oldest = awaited.getFirst();
            closed(oldest);
            oldest.drop(busy());
        }
    }

    void await(Connection connection) {
        awaited.addLast(connection);
    }

    void arrived(Connection connection) {
        awaited.remove(connection);
    }

    void closed(Connection connection) {
        open.remove(connection);
        awaited.remove(connection);
    }

    /** Counts a part of a body. That may end any upload, the one that it belongs to included. */
    void received(int bytes) {
        long room = Math.max(LEAST_BODY_ROOM, (long) LARGEST_BODIES * mostBodyBytes);
        if (bodyBytes.addAndGet(bytes) > room) {
            for (Connection connection : List.copyOf(awaited)) {
                if (connection.holdsBytes() && bodyBytes.get() > room) {
                    connection.refuse(busy());
                }
            }
        }
    }

    private static Refusal busy() {
        return new Refusal(429, "server_busy", "Too many requests are arriving at once; try again later");
    }
}
