package io.tiermem.planner.trace;

import io.tiermem.core.kv.policy.Policy;
import io.tiermem.trace.Request;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/** Evicts the block whose next use is furthest away. It must be given the requests of its trace, in order. */
final class Belady<B> implements Policy<B> {
    private static final class Node<B> implements Ticket {
        final long id;
        final B block;
        int nextUse = Integer.MAX_VALUE;

        Node(long id, B block) {
            this.id = id;
            this.block = block;
        }
    }

    private final TreeSet<Node<B>> released =
            new TreeSet<>(Comparator.<Node<B>>comparingInt(node -> node.nextUse).thenComparingLong(node -> node.id));

    /** For each position among all the trace's ids, the next position of that id. So a tail lies beyond its root. */
    private final int[] nextUses;

    private int position;

    Belady(List<Request> trace) {
        nextUses = new int
                [Math.toIntExact(trace.stream()
                        .mapToLong(request -> request.ids().size())
                        .sum())];
        Map<Long, Integer> later = new HashMap<>();
        int at = nextUses.length;
        for (Request request : trace.reversed()) {
            for (Long id : request.ids().reversed()) {
                nextUses[--at] = later.getOrDefault(id, Integer.MAX_VALUE);
                later.put(id, at);
            }
        }
    }

    @SuppressWarnings("unchecked")
    private Node<B> node(Ticket ticket) {
        return (Node<B>) ticket;
    }

    @Override
    public Ticket add(long id, B block) {
        return new Node<>(id, block);
    }

    @Override
    public void hold(Ticket ticket) {
        released.remove(node(ticket));
    }

    @Override
    public void release(Ticket ticket) {
        released.add(node(ticket));
    }

    @Override
    public void remove(Ticket ticket) {
        hold(ticket);
    }

    @Override
    public void request(long[] ids, List<? extends @Nullable Ticket> tickets) {
        for (Ticket ticket : tickets) {
            if (ticket != null) {
                boolean wasReleased = released.remove(node(ticket));
                node(ticket).nextUse = nextUses[position];
                if (wasReleased) {
                    release(ticket);
                }
            }
            position++;
        }
    }

    @Override
    public @Nullable B victim() {
        return released.isEmpty() ? null : released.last().block;
    }
}
