package io.tiermem.core.kv.policy;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/**
 * The index of one level of the cache, memory or the folder: its blocks by key, and the policy that orders them. It
 * does not enforce the capacity; its caller removes victims to make room, and holds a lock.
 *
 * @param <K> a block's key
 * @param <B> the caller's block
 */
public final class Level<K, B> {
    private record Entry<B>(B block, Policy.Ticket ticket) {}

    private Map<K, Entry<B>> entries = new LinkedHashMap<>();
    private final Policy<K> policy;
    private final ToLongFunction<K> id;

    private Level(Policy<K> policy, ToLongFunction<K> id) {
        this.policy = policy;
        this.id = id;
    }

    /** Returns an empty level under the default policy; {@code id} gives 64 bits of a key. */
    public static <K, B> Level<K, B> create(long capacity, ToLongFunction<K> id) {
        return create(Policy.create(capacity), id);
    }

    /** Returns an empty level under a policy that nothing else uses. */
    public static <K, B> Level<K, B> create(Policy<K> policy, ToLongFunction<K> id) {
        return new Level<>(policy, id);
    }

    /** Makes room for some more blocks at once. Growing by steps would walk the table again and again. */
    public void expect(int blocks) {
        Map<K, Entry<B>> larger = LinkedHashMap.newLinkedHashMap(entries.size() + blocks);
        larger.putAll(entries);
        entries = larger;
    }

    /** Returns a key's block, or null. This does not count as a use. */
    public @Nullable B get(K key) {
        Entry<B> entry = entries.get(key);
        return entry == null ? null : entry.block;
    }

    /** Adds a block, held, under a key that the level lacks. */
    public void add(K key, B block) {
        Policy.Ticket ticket = policy.add(id.applyAsLong(key), key);
        if (entries.putIfAbsent(key, new Entry<>(block, ticket)) != null) {
            policy.remove(ticket);
            throw new IllegalStateException("The level already has " + key);
        }
    }

    /** Keeps a key, if present, from being a victim. Holds are not counted. */
    public void hold(K key) {
        Entry<B> entry = entries.get(key);
        if (entry != null) {
            policy.hold(entry.ticket);
        }
    }

    /** Lets a key, if present, be a victim. */
    public void release(K key) {
        Entry<B> entry = entries.get(key);
        if (entry != null) {
            policy.release(entry.ticket);
        }
    }

    /** Takes a key out, held or not, and returns its block, or null if it was absent. */
    public @Nullable B remove(K key) {
        Entry<B> entry = entries.remove(key);
        if (entry == null) {
            return null;
        }
        policy.remove(entry.ticket);
        return entry.block;
    }

    /** Notes that a request has ended, having used this chain, root first. Its keys need not be present. */
    public void request(List<K> chain) {
        long[] ids = new long[chain.size()];
        List<Policy.@Nullable Ticket> tickets = new ArrayList<>(ids.length);
        for (K key : chain) {
            ids[tickets.size()] = id.applyAsLong(key);
            Entry<B> entry = entries.get(key);
            tickets.add(entry == null ? null : entry.ticket);
        }
        policy.request(ids, tickets);
    }

    /** Returns the released key that is least worth keeping, without removing it, or null if there is none. */
    public @Nullable K victim() {
        return policy.victim();
    }

    public int size() {
        return entries.size();
    }

    /** Returns a copy of the keys, in the order in which they were added. */
    public List<K> keys() {
        return new ArrayList<>(entries.keySet());
    }
}
