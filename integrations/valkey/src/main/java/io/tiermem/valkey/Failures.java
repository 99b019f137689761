package io.tiermem.valkey;

import io.lettuce.core.RedisCommandExecutionException;
import io.lettuce.core.RedisCommandTimeoutException;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Remedies;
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

    static TierMemException explain(Address address, Throwable failure) {
        Throwable root = root(failure);
        if (root instanceof TierMemException ours) {
            return ours;
        }
        String remedy = Remedies.of(root, "check that its servers are up and in reach");
        Reason reason = root instanceof RedisCommandTimeoutException ? Reason.TIMEOUT : Reason.IO;
        if (isReply(root, "WRONGPASS") || isReply(root, "NOAUTH") || isReply(root, "NOPERM")) {
            remedy = "check the user, its rights and the password";
        } else if (root instanceof SSLException) {
            remedy = "check that the server speaks TLS, and that its certificate names the host and suits the ca-file";
        } else if (root instanceof RedisCommandExecutionException) {
            remedy = "check the server's state and settings";
        }
        String detail =
                Objects.requireNonNullElse(root.getMessage(), root.getClass().getSimpleName());
        return of(reason, address, "failed: " + address.scrub(detail).replaceFirst("\\.? ?$", "") + "; " + remedy);
    }

    static TierMemException of(Reason reason, Address address, String problem) {
        return new TierMemException(reason, "The pool " + address + " " + problem);
    }

    private static Throwable root(Throwable failure) {
        Throwable root = failure;
        for (int depth = 0; depth < DEEPEST_CAUSE && !(root instanceof SSLException); depth++) {
            root = Objects.requireNonNullElse(root.getCause(), root);
        }
        return root;
    }
}
