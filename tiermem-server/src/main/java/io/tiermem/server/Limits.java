package io.tiermem.server;

import java.time.Duration;
import java.util.function.Predicate;

/**
 * What a server allows its clients. The model limits its own queue.
 *
 * @param bodyBytes the largest body of a request
 * @param connections how many may be open; the one that has been slowest to send a request makes way for another
 * @param patience how long a client may stay idle, take to send a body, or leave a response unread
 * @param chatTokens limits a chat's answer if its request does not
 * @param reads says which members of a request's body count; the others are ignored, whatever they ask for
 */
public record Limits(int bodyBytes, int connections, Duration patience, int chatTokens, Predicate<String> reads) {
    /** The limits of {@code tiermem serve}. */
    public static final Limits DEFAULT = new Limits(4 << 20, 1024, Duration.ofSeconds(60), Integer.MAX_VALUE);

    /** Makes limits under which every member counts. */
    public Limits(int bodyBytes, int connections, Duration patience, int chatTokens) {
        this(bodyBytes, connections, patience, chatTokens, _ -> true);
    }
}
