package io.tiermem.llama.internal.ffi;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;

/** The tokens of one step, from any number of sequences. */
public final class Batch {
    private record Entry(int token, int sequence, int position, boolean scored) {}

    private final List<Entry> entries = new ArrayList<>();

    /**
     * Adds a sequence's next tokens, and returns the index of the last in this batch.
     *
     * @param scored whether the logits after the last token are wanted
     */
    public int add(int sequence, int position, int[] tokens, boolean scored) {
        for (int i = 0; i < tokens.length; i++) {
            entries.add(new Entry(tokens[i], sequence, position + i, scored && i == tokens.length - 1));
        }
        return entries.size() - 1;
    }

    public int size() {
        return entries.size();
    }

    /** Returns it as a {@code llama_batch}. */
    MemorySegment toStruct(Arena arena) {
        int size = entries.size();
        MemorySegment tokens = arena.allocate(JAVA_INT, size);
        MemorySegment positions = arena.allocate(JAVA_INT, size);
        MemorySegment sequences = arena.allocate(JAVA_INT, size);
        MemorySegment sequenceCounts = arena.allocate(JAVA_INT, size);
        MemorySegment sequenceLists = arena.allocate(JAVA_LONG, size);
        MemorySegment scored = arena.allocate(size);
        for (int i = 0; i < size; i++) {
            Entry entry = entries.get(i);
            tokens.setAtIndex(JAVA_INT, i, entry.token);
            positions.setAtIndex(JAVA_INT, i, entry.position);
            sequences.setAtIndex(JAVA_INT, i, entry.sequence);
            sequenceCounts.setAtIndex(JAVA_INT, i, 1);
            sequenceLists.setAtIndex(JAVA_LONG, i, sequences.address() + (long) i * Integer.BYTES);
            scored.set(JAVA_BYTE, i, (byte) (entry.scored ? 1 : 0));
        }
        MemorySegment batch = arena.allocate(Release.BATCH.layout());
        Release.BATCH.set(batch, "n_tokens", size);
        Release.BATCH.set(batch, "token", tokens.address());
        Release.BATCH.set(batch, "pos", positions.address());
        Release.BATCH.set(batch, "n_seq_id", sequenceCounts.address());
        Release.BATCH.set(batch, "seq_id", sequenceLists.address());
        Release.BATCH.set(batch, "logits", scored.address());
        return batch;
    }
}
