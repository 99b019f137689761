package io.tiermem.core.kv.policy;

import io.tiermem.api.extension.BlockKey;
import io.tiermem.api.extension.EvictionPolicy;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.SequencedSet;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Lets a user's {@link EvictionPolicy} order a level, and keeps its mistakes from doing harm. */
public final class UserPolicy implements Policy<BlockKey> {
    private record KeyTicket(BlockKey key) implements Ticket {}

    private final EvictionPolicy policy;
    private final Consumer<String> onFirstMistake;

    /** The blocks that may be evicted, the one that has been idle longest first. */
    private final SequencedSet<BlockKey> released = new LinkedHashSet<>();

    private boolean warned;

    /** {@code onFirstMistake} gets a warning for the user, under the cache's lock. */
    public UserPolicy(EvictionPolicy policy, Consumer<String> onFirstMistake) {
        this.onFirstMistake = onFirstMistake;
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
            onFirstMistake.accept("The eviction policy " + policy.getClass().getName()
                    + " failed, which costs hits only: " + mistake);
        }
    }
}
