package io.tiermem.core.kv.policy;

import io.tiermem.api.extension.BlockKey;
import io.tiermem.api.extension.EvictionPolicy;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.SequencedSet;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** Lets a user's {@link EvictionPolicy} order a level, and keeps its mistakes from doing harm. */
public final class UserPolicy implements Policy<BlockKey> {
    private record KeyTicket(BlockKey key) implements Ticket {}

    private final EvictionPolicy policy;

    /** The blocks that may be evicted, the one that has been idle longest first. */
    private final SequencedSet<BlockKey> released = new LinkedHashSet<>();

    private boolean warned;

    public UserPolicy(EvictionPolicy policy) {
        this.policy = Objects.requireNonNull(policy, "The supplier of eviction policies gave null");
    }

    private static BlockKey key(Ticket ticket) {
        return ((KeyTicket) ticket).key;
    }

    @Override
    public Ticket add(long id, BlockKey key) {
        return new KeyTicket(key);
    }

    @Override
    public void hold(Ticket ticket) {
        if (released.remove(key(ticket))) {
            tell(() -> policy.held(key(ticket)));
        }
    }

    @Override
    public void release(Ticket ticket) {
        if (released.add(key(ticket))) {
            tell(() -> policy.released(key(ticket)));
        }
    }

    @Override
    public void remove(Ticket ticket) {
        released.remove(key(ticket));
        tell(() -> policy.removed(key(ticket)));
    }

    @Override
    public void request(long[] ids, List<? extends @Nullable Ticket> tickets) {
        tell(() -> policy.used(
                tickets.stream().filter(Objects::nonNull).map(UserPolicy::key).toList()));
    }

    @Override
    public @Nullable BlockKey victim() {
        if (released.isEmpty()) {
            return null;
        }
        try {
            BlockKey victim = policy.victim();
            if (released.contains(victim)) {
                return victim;
            }
            warn("it chose " + victim + ", which is not a released block");
        } catch (RuntimeException | Error e) {
            warn(e.toString());
        }
        return released.getFirst();
    }

    private void tell(Runnable call) {
        try {
            call.run();
        } catch (RuntimeException | Error e) {
            warn(e.toString());
        }
    }

    private void warn(String mistake) {
        if (!warned) {
            warned = true;
            LoggerFactory.getLogger("io.tiermem")
                    .warn("The eviction policy {} failed, which costs hits only: {}", policy, mistake);
        }
    }
}
