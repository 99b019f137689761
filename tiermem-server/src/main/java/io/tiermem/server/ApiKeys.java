package io.tiermem.server;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.tiermem.server.http.Refusal;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Collection;
import java.util.HexFormat;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Who may ask, and as which tenant. It keeps only hashes of the keys. */
public final class ApiKeys {
    private static final Pattern BEARER = Pattern.compile("(?i)bearer +(\\S+)");
    private static final int NAME_BYTES = 16;

    private final List<byte[]> hashes;
    private final boolean ownSecrets;

    private ApiKeys(List<byte[]> hashes, boolean ownSecrets) {
        this.hashes = hashes;
        this.ownSecrets = ownSecrets;
    }

    /** Accepts these keys alone. If there are none it accepts everyone, and any key that is sent is its own tenant. */
    public static ApiKeys of(Collection<String> keys) {
        return new ApiKeys(keys.stream().map(ApiKeys::hash).toList(), false);
    }

    /**
     * Asks for a key, but accepts any. A tenant's name is the key, a space and the user, under which the example server
     * has always stored conversations.
     */
    public static ApiKeys anySecret() {
        return new ApiKeys(List.of(), true);
    }

    /** Returns whether a caller needs no secret from the operator. */
    public boolean acceptsAnyone() {
        return hashes.isEmpty();
    }

    /** Returns whether a request without a key is refused. */
    boolean asksForKey() {
        return ownSecrets || !acceptsAnyone();
    }

    Caller identify(@Nullable String authorization) {
        Matcher bearer = BEARER.matcher(authorization == null ? "" : authorization);
        if (!bearer.matches()) {
            if (asksForKey()) {
                throw unauthorized("Send 'Authorization: Bearer KEY' with "
                        + (ownSecrets ? "any secret of your own as the key" : "one of this server's API keys"));
            }
            return named("");
        }
        String key = bearer.group(1);
        if (!acceptsAnyone() && !isListed(hash(key))) {
            throw unauthorized("The API key is not one of this server's; ask its operator for one");
        }
        return ownSecrets ? new Caller(nameOf(key), user -> key + " " + user) : named(nameOf(key));
    }

    /** It takes the same time whichever key matches, and however nearly. */
    private boolean isListed(byte[] hash) {
        boolean found = false;
        for (byte[] listed : hashes) {
            found |= MessageDigest.isEqual(listed, hash);
        }
        return found;
    }

    private static Caller named(String name) {
        return new Caller(name, user -> user.isEmpty() ? name : name + "/" + nameOf(user));
    }

    private static String nameOf(String secret) {
        return HexFormat.of().formatHex(hash(secret), 0, NAME_BYTES);
    }

    private static byte[] hash(String text) {
        try {
            return MessageDigest.getInstance("SHA-256").digest(text.getBytes(UTF_8));
        } catch (NoSuchAlgorithmException e) {
            throw new AssertionError("Every JDK has SHA-256", e);
        }
    }

    private static Refusal unauthorized(String message) {
        return new Refusal(401, "invalid_api_key", message);
    }
}
