package io.tiermem.llama.internal.weights;

import io.tiermem.api.Range;
import io.tiermem.api.SliceCache;
import io.tiermem.api.SliceLease;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The leases on one layer's chosen experts, which run ahead of the compute. When decoding, one lease takes them all, so
 * their reads go out together. For a prompt, or in a tiny budget, a bounded window moves over them in order.
 */
final class ExpertWindow implements AutoCloseable {
    /** A prompt's window holds this many leases of this many slices, if they fit. */
    private static final int PROMPT_LEASES = 4;

    private static final int PROMPT_SLICES_PER_LEASE = 8;

    /** One matrix of one expert. */
    static final class Part {
        final Weight matrix;
        final int expert;
        private @Nullable Group group;
        private int index;

        private Part(Weight matrix, int expert) {
            this.matrix = matrix;
            this.expert = expert;
        }

        boolean ready() {
            return group != null && group.lease.ready(index);
        }

        /** Waits for its bytes. */
        long address() {
            return Objects.requireNonNull(group).lease.address(index);
        }
    }

    private static final class Group {
        final SliceLease lease;
        int unused;

        Group(SliceLease lease, int parts) {
            this.lease = lease;
            unused = parts;
        }
    }

    private final SliceCache cache;
    private final int[] experts;
    private final boolean prompt;
    private final int slicesPerLease;
    private final int mostLeases;
    private final Deque<Part> unleased = new ArrayDeque<>();
    private final List<Part> leased = new ArrayList<>();
    private final List<Group> groups = new ArrayList<>();

    /**
     * Makes a window that has leased nothing yet.
     *
     * @param prompt whether the batch touches so many experts that it must not flush the cache
     * @param room how many slices may be leased at once
     */
    ExpertWindow(SliceCache cache, List<Weight> matrices, int[] experts, boolean prompt, int room) {
        this.cache = cache;
        this.experts = experts;
        for (Weight matrix : matrices) {
            for (int expert : experts) {
                unleased.add(new Part(matrix, expert));
            }
        }
        this.prompt = prompt;
        slicesPerLease = !prompt && unleased.size() <= room
                ? Math.max(1, unleased.size())
                : Math.clamp(room / PROMPT_LEASES, 1, PROMPT_SLICES_PER_LEASE);
        mostLeases = Math.clamp(room / slicesPerLease, 1, PROMPT_LEASES);
    }

    /** Returns whether it was made for these experts and can give this matrix of theirs next. */
    boolean serves(Weight matrix, int[] chosen) {
        return Arrays.equals(experts, chosen)
                && (unleased.isEmpty()
                        ? !leased(matrix).isEmpty()
                        : (leased.isEmpty() ? unleased.getFirst() : leased.getFirst()).matrix.equals(matrix));
    }

    /** Leases as far ahead as there is room, and returns the leased parts of a matrix that have not been used. */
    List<Part> advance(Weight matrix) {
        while (!unleased.isEmpty() && groups.size() < mostLeases) {
            List<Part> parts = new ArrayList<>();
            List<Range> ranges = new ArrayList<>();
            while (parts.size() < slicesPerLease && !unleased.isEmpty()) {
                Part part = unleased.remove();
                parts.add(part);
                ranges.add(part.matrix.stored().row(part.expert));
            }
            var group = new Group(prompt ? cache.leaseOnce(ranges) : cache.lease(ranges), parts.size());
            groups.add(group);
            for (int i = 0; i < parts.size(); i++) {
                parts.get(i).group = group;
                parts.get(i).index = i;
            }
            leased.addAll(parts);
        }
        return leased(matrix);
    }

    private List<Part> leased(Weight matrix) {
        List<Part> parts = new ArrayList<>(leased);
        parts.removeIf(part -> !part.matrix.equals(matrix));
        return parts;
    }

    /** Notes that the compute is done with a part. */
    void used(Part part) {
        leased.remove(part);
        Group group = Objects.requireNonNull(part.group);
        if (--group.unused == 0) {
            groups.remove(group);
            group.lease.close();
        }
    }

    @Override
    public void close() {
        groups.forEach(group -> group.lease.close());
        groups.clear();
    }
}
