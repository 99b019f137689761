package io.tiermem.server;

import java.time.Duration;

/**
 * What a server allows its clients. The model limits its own queue.
 *
 * @param bodyBytes the largest body of a request
 * @param connections how many may be open; the one that has been slowest to send a request makes way for another
 * @param patience how long a client may stay idle, take to send a body, or leave a response unread
 * @param chatTokens limits a chat's answer if its request does not
 */
public record Limits(int bodyBytes, int connections, Duration patience, int chatTokens) {
    /** The limits of {@code tiermem serve}. */
    public static final Limits DEFAULT = new Limits(4 << 20, 1024, Duration.ofSeconds(60), Integer.MAX_VALUE);
}
