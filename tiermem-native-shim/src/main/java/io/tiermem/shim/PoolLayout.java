package io.tiermem.shim;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.tiermem.api.Sizes;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.extension.BlockKey;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/**
 * Version 1 of a shared pool, as docs/kv-format.md gives it: the header, and where everything else lies. Every offset
 * comes from this private copy, so nothing that is found in the mapping is ever followed.
 */
record PoolLayout(long blockBytes, int slots) {
    /** {@code TMKVPOOL}. */
    static final long MAGIC = 0x4c4f4f50564b4d54L;

    static final int VERSION = 1;
    static final int LINE = 64;
    static final int WORDS = LINE / Long.BYTES;
    static final int TOMBSTONES = 64;
    static final int PART_SLOTS = 8;

    private static final int WAYS = 8;
    private static final int PAGE = 4096;
    private static final long DIRECTORY = PAGE + TOMBSTONES * LINE;
    private static final long PART_BYTES = (1 + PART_SLOTS) * LINE;
    private static final int MAX_SLOTS = 1 << 27;
    private static final long MAX_BYTES = 1L << 46;
    private static final long GOLDEN = 0x9e3779b97f4a7c15L;

    /** Returns the largest layout within a size. */
    static PoolLayout fitting(long size, long blockBytes, PoolUri uri) {
        if (blockBytes <= 0 || blockBytes > MAX_BYTES) {
            throw uri.unusable(Reason.BAD_INPUT, "a block cannot have " + blockBytes + " bytes", "check the KV shape");
        }
        long room = Math.min(size, MAX_BYTES);
        var least = new PoolLayout(blockBytes, 1);
        if (least.bytes() > room) {
            throw uri.unusable(
                    Reason.NO_CAPACITY,
                    Sizes.format(size) + " has no room for a block of " + Sizes.format(blockBytes),
                    "give it more with ?size=");
        }
        int slots = Math.clamp((room - DIRECTORY) / (least.stride() + PART_BYTES / PART_SLOTS), 1, MAX_SLOTS);
        while (new PoolLayout(blockBytes, slots).bytes() > room) {
            slots--;
        }
        return new PoolLayout(blockBytes, slots);
    }

    /** Reads a header that starts with the magic word, or throws if this process cannot use that pool. */
    static PoolLayout of(long[] header, long blockBytes, PoolUri uri, String startAnew) {
        if (isNewer(header)) {
            throw uri.unusable(
                    Reason.BAD_INPUT,
                    "it has layout version " + header[1] + ", and this release knows " + VERSION,
                    "upgrade tiermem, or name another path");
        }
        var layout = new PoolLayout(header[2], (int) header[3]);
        if (!Arrays.equals(header, layout.header()) || !layout.isPossible()) {
            throw uri.unusable(Reason.DAMAGED, "its header is damaged", startAnew);
        } else if (layout.blockBytes != blockBytes) {
            throw uri.unusable(
                    Reason.BAD_INPUT,
                    "its blocks have " + layout.blockBytes + " bytes, and this model's have " + blockBytes,
                    "give each model a pool of its own, or " + startAnew);
        }
        return layout;
    }

    static boolean isNewer(long[] header) {
        return header[0] == MAGIC && header[1] > VERSION;
    }

    private boolean isPossible() {
        return slots > 0 && slots <= MAX_SLOTS && blockBytes > 0 && blockBytes <= MAX_BYTES / slots;
    }

    long[] header() {
        return new long[] {MAGIC, VERSION, blockBytes, slots, 0, 0, 0, hash(MAGIC, VERSION, blockBytes, slots)};
    }

    /** Copies a line, word by word. */
    static long[] line(MemorySegment memory, long offset) {
        long[] words = new long[WORDS];
        Arrays.setAll(words, word -> memory.get(JAVA_LONG, offset + (long) word * Long.BYTES));
        return words;
    }

    static long hash(BlockKey key) {
        return hash(key.tenant(), key.word0(), key.word1(), key.word2(), key.word3());
    }

    /** Folds words with the finalizer of SplitMix64. */
    static long hash(long... words) {
        long hash = 0;
        for (long word : words) {
            hash = (hash ^ word) + GOLDEN;
            hash = (hash ^ hash >>> 30) * 0xbf58476d1ce4e5b9L;
            hash = (hash ^ hash >>> 27) * 0x94d049bb133111ebL;
            hash ^= hash >>> 31;
        }
        return hash;
    }

    /** Returns the parts that may hold a key: one from each of eight bands. */
    int[] partsFor(long hash) {
        int[] chosen = new int[Math.min(WAYS, parts())];
        for (int way = 0; way < chosen.length; way++) {
            int first = way * parts() / chosen.length;
            int end = (way + 1) * parts() / chosen.length;
            chosen[way] = first + (int) Long.remainderUnsigned(hash(hash, way), end - first);
        }
        return chosen;
    }

    /** A key can take only some of a large pool's slots, so the last eighth would cost earlier blocks theirs. */
    int longestChain() {
        return parts() <= WAYS ? slots : slots - slots / 8;
    }

    int parts() {
        return Math.ceilDiv(slots, PART_SLOTS);
    }

    int firstSlot(int part) {
        return part * PART_SLOTS;
    }

    int endSlot(int part) {
        return Math.min(slots, firstSlot(part + 1));
    }

    static long tombstone(int number) {
        return PAGE + (long) number * LINE;
    }

    static long part(int part) {
        return DIRECTORY + part * PART_BYTES;
    }

    static long tag(int slot) {
        return part(slot / PART_SLOTS) + (long) (slot % PART_SLOTS) * Long.BYTES;
    }

    static long entry(int slot) {
        return part(slot / PART_SLOTS) + (1L + slot % PART_SLOTS) * LINE;
    }

    long block(int slot) {
        return ((part(parts()) + PAGE - 1) & -PAGE) + slot * stride();
    }

    long bytes() {
        return block(slots);
    }

    private long stride() {
        return (blockBytes + LINE - 1) & -LINE;
    }
}
