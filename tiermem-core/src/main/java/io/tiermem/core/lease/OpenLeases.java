package io.tiermem.core.lease;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toList;

import io.tiermem.core.page.Account;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Reports the leases that users hold when their tenant closes. If the system property {@value #TRACE}
 * is true when the runtime starts, it also keeps the stack that took each. A lease without an account is the runtime's
 * own, and is left out.
 */
public final class OpenLeases {
    private static final String TRACE = "tiermem.traceLeases";
    private static final int MOST_NAMED = 5;
    private static final Logger LOG = LoggerFactory.getLogger("io.tiermem");

    /** The stack of the call that asked for a lease. */
    record Origin(Account account, Throwable stack) {}

    final boolean tracing = Boolean.getBoolean(TRACE);

    /** Oldest first. */
    private final Set<Origin> origins = Collections.synchronizedSet(new LinkedHashSet<>());

    /** Returns where the caller is, if leases are traced. */
    @Nullable
    Origin origin(@Nullable Account account) {
        return tracing && account != null
                ? new Origin(account, new Throwable("A lease was taken here, on " + Thread.currentThread()))
                : null;
    }

    /** Keeps an open lease's origin until the result is run, which then runs {@code onClose}. */
    Runnable keep(Origin origin, @Nullable Runnable onClose) {
        origins.add(origin);
        return () -> {
            origins.remove(origin);
            if (onClose != null) {
                onClose.run();
            }
        };
    }

    /** Counts a lease as open until the result is run. */
    Runnable count(Account account) {
        account.traffic.leases.add(0, 1);
        Runnable uncount = () -> account.traffic.leases.add(0, -1);
        Origin origin = origin(account);
        return origin == null ? uncount : keep(origin, uncount);
    }

    /** Adds to a lease's timeout the stacks of the open leases, of any tenant, if they are traced. */
    <T extends Throwable> T withOrigins(T timeout) {
        byStack(new ArrayList<>(origins)).stream()
                .limit(MOST_NAMED)
                .forEach(alike -> timeout.addSuppressed(alike.getFirst().stack));
        return timeout;
    }

    /**
     * Warns of a closed tenant's open leases, if it has any.
     *
     * @param tenant what to call the tenant, at the start of a sentence
     * @param regions the names of its regions that could not be freed
     */
    public void report(Account account, String tenant, List<String> regions) {
        long count = account.traffic.leases.open();
        if (count <= 0) {
            return;
        }
        List<String> names = regions.stream().distinct().toList();
        LOG.warn(
                "{} closed with {} still open{}{}. That memory is freed only when they close, so take each lease in a"
                        + " try-with-resources{}",
                tenant,
                leases(count),
                names.isEmpty()
                        ? ""
                        : ", on " + String.join(", ", names.subList(0, Math.min(names.size(), MOST_NAMED))),
                names.size() > MOST_NAMED ? " and more" : "",
                tracing ? "" : "; -D" + TRACE + "=true shows where they were taken");
        List<Origin> own = new ArrayList<>(origins);
        own.removeIf(origin -> !origin.account.equals(account));
        for (List<Origin> alike : byStack(own)) {
            LOG.warn("{} left open with this stack:", leases(alike.size()), alike.getFirst().stack);
        }
    }

    /** Groups the leases that were taken with the same stack. The largest group comes first, and then the oldest. */
    private static List<List<Origin>> byStack(List<Origin> origins) {
        return origins.stream()
                .collect(groupingBy(origin -> List.of(origin.stack.getStackTrace()), LinkedHashMap::new, toList()))
                .values()
                .stream()
                .sorted(Comparator.comparingInt(alike -> -alike.size()))
                .toList();
    }

    private static String leases(long count) {
        return count + (count == 1 ? " lease" : " leases");
    }
}
