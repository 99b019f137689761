package io.tiermem.core.kv.policy;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/**
 * The default policy: evicts the block with the fewest expected hits per unit of time held, as far as the
 * {@link LruLossBound} allows; beyond that, only a block that LRU would not have kept either.
 *
 * <p>A block is a candidate while it is released and none of its children is, so tails go first. Candidates wait in one
 * queue per kind, and only the oldest of each kind is weighed. A parent is always stamped after its child, so the links
 * form no cycle, and the least recently used block is always a candidate.
 */
final class HitDensity<B> implements Policy<B> {
    private static final class Node<B> implements Ticket {
        final long id;

        @Nullable
        B block;

        @Nullable
        Node<B> parent;

        long stamp;
        long time;
        double density;
        int kind = Kinds.UNNAMED;
        int releasedChildren;
        boolean released;

        Node(long id, B block) {
            this.id = id;
            this.block = block;
        }
    }

    private final List<TreeSet<Node<B>>> queues = new ArrayList<>();
    private final History history;
    private final Learner learner;
    private final LruLossBound lossBound;
    private long stamps;

    /** The last victim, if LRU would have kept it. */
    private @Nullable Node<B> outOfOrder;

    HitDensity(long capacity) {
        history = new History(capacity);
        learner = new Learner(history, capacity);
        lossBound = new LruLossBound(history, capacity);
        for (int kind = 0; kind < Kinds.COUNT; kind++) {
            queues.add(new TreeSet<>(Comparator.comparingLong(node -> node.stamp)));
        }
    }

    @SuppressWarnings("unchecked")
    private @Nullable Node<B> nodeOrNull(@Nullable Ticket ticket) {
        return (Node<B>) ticket;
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
        setReleased(node(ticket), false);
    }

    @Override
    public void release(Ticket ticket) {
        Node<B> node = node(ticket);
        if (node.stamp == 0) {
            stamp(node);
        }
        setReleased(node, true);
    }

    @Override
    public void remove(Ticket ticket) {
        Node<B> node = node(ticket);
        setReleased(node, false);
        if (node.equals(outOfOrder)) {
            history.drop(node.id);
        }
        // A child may outlive it, and must not keep its block and ancestors from the collector.
        node.block = null;
        node.parent = null;
    }

    @Override
    public void request(long[] ids, List<? extends @Nullable Ticket> tickets) {
        if (ids.length == 0) {
            return;
        }
        lossBound.score(ids, i -> tickets.get(i) instanceof Node<?> node && node.kind != Kinds.UNNAMED);
        int[] kinds = learner.observe(ids);
        for (int i = ids.length - 1; i >= 0; i--) {
            Node<B> node = nodeOrNull(tickets.get(i));
            if (node != null) {
                boolean released = node.released;
                setReleased(node, false);
                stamp(node);
                node.kind = kinds[i];
                node.parent = i == 0 ? null : nodeOrNull(tickets.get(i - 1));
                setReleased(node, released);
            }
        }
    }

    @Override
    public @Nullable B victim() {
        Node<B> oldest = null;
        Node<B> weakestInShadow = null;
        Node<B> weakestOutsideShadow = null;
        for (TreeSet<Node<B>> queue : queues) {
            if (!queue.isEmpty()) {
                Node<B> node = queue.first();
                node.density = learner.density(node.kind, node.time);
                oldest = oldest == null || node.stamp < oldest.stamp ? node : oldest;
                if (node.time < history.shadowStart()) {
                    weakestOutsideShadow = weaker(node, weakestOutsideShadow);
                } else if (node.kind != Kinds.UNNAMED) { // Its request may be running, and it may be the root.
                    weakestInShadow = weaker(node, weakestInShadow);
                }
            }
        }
        Node<B> safe = weakestOutsideShadow != null ? weakestOutsideShadow : oldest;
        if (safe == null) {
            return null;
        }
        boolean pays = weakestInShadow != null && weakestInShadow.density < safe.density;
        outOfOrder = pays && lossBound.allowsDrop() ? weakestInShadow : null;
        return (outOfOrder != null ? outOfOrder : safe).block;
    }

    private Node<B> weaker(Node<B> node, @Nullable Node<B> other) {
        if (other == null || node.density < other.density) {
            return node;
        }
        return node.density == other.density && node.stamp < other.stamp ? node : other;
    }

    private void stamp(Node<B> node) {
        node.stamp = ++stamps;
        node.time = learner.now();
    }

    private void setReleased(Node<B> node, boolean released) {
        if (node.released == released) {
            return;
        }
        dequeue(node);
        node.released = released;
        enqueue(node);
        Node<B> parent = node.parent;
        if (parent != null) {
            dequeue(parent);
            parent.releasedChildren += released ? 1 : -1;
            enqueue(parent);
        }
    }

    private void enqueue(Node<B> node) {
        if (node.released && node.releasedChildren == 0) {
            queues.get(node.kind).add(node);
        }
    }

    private void dequeue(Node<B> node) {
        if (node.released && node.releasedChildren == 0) {
            queues.get(node.kind).remove(node);
        }
    }
}
