package io.tiermem.valkey;

import io.lettuce.core.RedisCommandExecutionException;
import io.lettuce.core.RedisCommandTimeoutException;
import io.lettuce.core.RedisConnectionException;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Remedies;
import java.nio.channels.ClosedChannelException;
import java.util.Objects;
import javax.net.ssl.SSLException;

/** Turns the client's failures into one line. Their causes are dropped, since nobody vouches for what those quote. */
final class Failures {
    private static final int DEEPEST_CAUSE = 16;

    private Failures() {}

    /** Says whether a server answered with an error of some code. */
    static boolean isReply(Throwable failure, String code) {
        return root(failure) instanceof RedisCommandExecutionException reply
                && String.valueOf(reply.getMessage()).startsWith(code);
    }

    static boolean isDenial(Throwable failure) {
        return isReply(failure, "WRONGPASS") || isReply(failure, "NOAUTH") || isReply(failure, "NOPERM");
    }

    static boolean isFromReplica(Throwable failure) {
        return isReply(failure, "READONLY") || isReply(failure, "MASTERDOWN");
    }

    static TierMemException explain(Address address, Throwable failure) {
        Throwable root = root(failure);
        if (root instanceof TierMemException ours) {
            return ours;
        }
        String remedy = Remedies.of(root, "check that its servers are up and in reach");
        Reason reason = root instanceof RedisCommandTimeoutException ? Reason.TIMEOUT : Reason.IO;
        if (isDenial(root)) {
            remedy = "check the user, its rights and the password";
        } else if (isFromReplica(root)) {
            remedy = "it looks for the primary again; if this lasts, list the primary too, or use sentinel=NAME";
        } else if (root instanceof SSLException
                && !String.valueOf(root.getMessage()).contains("Received fatal alert")) {
            remedy = "check that the server speaks TLS, and that its certificate suits the ca-file and names the host;"
                    + " tls-name=NAME gives another name to expect";
        } else if (root instanceof SSLException || (address.tls() != null && isHangUp(failure))) {
            remedy = "check that the server is up and speaks TLS; if it wants a client certificate, give one that it"
                    + " trusts with cert-file and key-file";
        } else if (root instanceof RedisCommandExecutionException) {
            remedy = "check the server's state and settings";
        }
        String detail = detail(root);
        return of(reason, address, "failed: " + address.scrub(detail).replaceFirst("\\.? ?$", "") + "; " + remedy);
    }

    static TierMemException of(Reason reason, Address address, String problem) {
        return new TierMemException(reason, "The pool " + address + " " + problem);
    }

    /** Says whether a server ended a connection before its first reply. Its TLS alert is then often lost. */
    private static boolean isHangUp(Throwable failure) {
        Throwable root = root(failure);
        return (failure instanceof RedisConnectionException || failure.getCause() instanceof RedisConnectionException)
                && detail(root).matches("(?i).*(reset|broken pipe|closed).*");
    }

    private static String detail(Throwable root) {
        return root instanceof ClosedChannelException
                ? "connection closed"
                : Objects.requireNonNullElse(root.getMessage(), root.getClass().getSimpleName());
    }

    private static Throwable root(Throwable failure) {
        Throwable root = failure;
        for (int depth = 0; depth < DEEPEST_CAUSE && !(root instanceof SSLException); depth++) {
            root = Objects.requireNonNullElse(root.getCause(), root);
        }
        return root;
    }
}
