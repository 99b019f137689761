package io.tiermem.inference.internal;

import io.tiermem.api.KvCache;
import io.tiermem.api.KvCache.BlockCopier;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;

/**
 * The whole states of a model that cannot be cut back, each after exactly some tokens. Any thread may use it.
 *
 * <p>A snapshot is a head and a body, in ordinary blocks whose tokens spell a digest; docs/kv-format.md has the format.
 * The body's keys depend on its content, so two writers never mix their blocks. A cached block cannot be replaced, and a
 * state that is computed again may differ by rounding. So a head whose body is gone gets a successor, and only the last
 * head counts: nothing reads the earlier bodies again, and they age out.
 */
public final class Snapshots {
    /** The tokens in a block of the store's cache, which are the words of one SHA-256. */
    public static final int BLOCK_TOKENS = Sha256.BYTES / Integer.BYTES;

    /** The bytes in a block of the store's cache. */
    public static final int BLOCK_BYTES = 256 << 10;

    private static final int MOST_HEADS = 256;

    private final BlockStore store;

    /** How many heads a prefix has, and the last of them if it is readable. */
    private record Heads(int count, Optional<SnapshotHead> last) {}

    /** Uses a store whose cache holds nothing else. The caller closes it. */
    public Snapshots(BlockStore store) {
        KvCache cache = store.cache();
        if (cache.blockTokens() != BLOCK_TOKENS || cache.blockBytes() != BLOCK_BYTES) {
            throw new IllegalArgumentException("Build the cache with Snapshots.BLOCK_TOKENS and Snapshots.BLOCK_BYTES");
        }
        this.store = store;
    }

    /** Stores the state after some tokens, unless a whole snapshot of them is there already. */
    public void write(Audience audience, int[] tokens, MemorySegment state) {
        new Prefix(audience, tokens).write(state);
    }

    /** Returns the bytes of the state after some tokens. It reads heads alone, so {@link #read} may still miss. */
    public OptionalLong size(Audience audience, int[] tokens) {
        return new Prefix(audience, tokens)
                .heads().last().stream().mapToLong(SnapshotHead::length).findFirst();
    }

    /** Fills a segment of the state's size, and returns whether all of it came. After a miss it holds anything. */
    public boolean read(Audience audience, int[] tokens, MemorySegment into) {
        var prefix = new Prefix(audience, tokens);
        return prefix.heads()
                .last()
                .filter(head -> head.length() == into.byteSize())
                .map(head ->
                        prefix.readBody(head, (index, part) -> part(into, index).copyFrom(part)))
                .orElse(false);
    }

    /** Returns what one block of a body holds of a state. */
    private static MemorySegment part(MemorySegment state, int index) {
        long offset = (long) index * BLOCK_BYTES;
        return state.asSlice(offset, Math.min(BLOCK_BYTES, state.byteSize() - offset));
    }

    private static void fill(MemorySegment block, MemorySegment content) {
        block.copyFrom(content).asSlice(content.byteSize()).fill((byte) 0);
    }

    /** Returns the tokens of a chain of blocks: a digest, and then zeros. */
    private static int[] spell(Sha256 name, int blocks) {
        int[] tokens = new int[blocks * BLOCK_TOKENS];
        ByteBuffer.wrap(name.finish()).asIntBuffer().get(tokens, 0, Math.min(BLOCK_TOKENS, tokens.length));
        return tokens;
    }

    /** The blocks that belong to one run of tokens. They are all public, or all the tenant's. */
    private final class Prefix {
        private final Audience audience;
        private final byte[] digest;

        Prefix(Audience asking, int[] tokens) {
            boolean shared = tokens.length <= asking.publicTokens() && asking.publicTokens() > 0;
            audience = new Audience(asking.tenant(), shared ? Integer.MAX_VALUE : 0);
            digest = new Sha256().ints(tokens).finish();
        }

        private int[] headTokens(int generation) {
            return spell(
                    new Sha256().text("tiermem snapshot head 1").bytes(digest).ints(generation), 1);
        }

        private int[] bodyTokens(SnapshotHead head) {
            return spell(
                    new Sha256().text("tiermem snapshot body 1").bytes(digest).bytes(head.bytes()), head.blocks());
        }

        Heads heads() {
            List<Optional<SnapshotHead>> found = new ArrayList<>();
            for (int generation = 0; generation == found.size() && generation < MOST_HEADS; generation++) {
                var _ = store.read(
                        audience, headTokens(generation), (_, block) -> found.add(SnapshotHead.parse(block)));
            }
            return new Heads(found.size(), found.isEmpty() ? Optional.empty() : found.getLast());
        }

        /** Shows each block's part of the state, and returns whether they make up the state that the head names. */
        boolean readBody(SnapshotHead head, BlockCopier reader) {
            int[] body = bodyTokens(head);
            if (!hasLastBlock(body)) {
                return false;
            }
            var content = new Sha256();
            int shown = store.read(audience, body, (index, block) -> {
                MemorySegment part =
                        block.asSlice(0, Math.min(BLOCK_BYTES, head.length() - (long) index * BLOCK_BYTES));
                content.bytes(part);
                reader.copy(index, part);
            });
            return shown == head.blocks() && content.hex().equals(head.digest());
        }

        /** A chain is evicted from its end. Reading what is left of one would count as a use, and keep it cached. */
        private boolean hasLastBlock(int[] body) {
            int blocks = body.length / BLOCK_TOKENS;
            return blocks == 0 || store.read(audience, body, blocks - 1, (_, _) -> {}) == blocks;
        }

        private boolean whole(Heads heads) {
            return heads.last().map(head -> readBody(head, (_, _) -> {})).orElse(false);
        }

        void write(MemorySegment state) {
            Heads heads = heads();
            if (whole(heads)) {
                return;
            }
            var head = SnapshotHead.of(state);
            int[] body = bodyTokens(head);
            store.write(audience, body, (index, block) -> fill(block, part(state, index)));
            if (!hasLastBlock(body)) {
                return; // The cache has no room for it.
            }
            // A new head may fill a gap that eviction left, and so bring later heads back to light.
            while (!heads.last().equals(Optional.of(head)) && heads.count() < MOST_HEADS) {
                int generation = heads.count();
                store.write(
                        audience,
                        headTokens(generation),
                        (_, block) -> fill(block, MemorySegment.ofArray(head.bytes())));
                heads = heads();
                if (heads.count() <= generation) {
                    return;
                }
            }
        }
    }
}
