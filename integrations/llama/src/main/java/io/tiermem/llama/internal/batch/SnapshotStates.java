package io.tiermem.llama.internal.batch;

import io.tiermem.inference.internal.BlockStore;
import io.tiermem.inference.internal.Job;
import io.tiermem.inference.internal.Snapshots;
import io.tiermem.llama.internal.ffi.LlamaContext;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;
import java.util.function.Consumer;

/** Caches whole states at {@link Boundaries}, for a recurrent, hybrid or sliding-window model, which cannot be cut back. */
final class SnapshotStates implements StateStore {
    private final BlockStore store;
    private final Snapshots snapshots;
    private final Boundaries boundaries;

    SnapshotStates(BlockStore store, Boundaries boundaries) {
        this.store = store;
        this.boundaries = boundaries;
        snapshots = new Snapshots(store);
    }

    @Override
    public int restore(LlamaContext context, Conversation conversation, Consumer<MemorySegment> onLogits) {
        Job job = conversation.job;
        List<Integer> candidates =
                new ArrayList<>(conversation.computed > 0 ? List.of(conversation.computed) : List.of());
        boundaries.candidates(prompt(job), job.audience().publicTokens()).forEach(candidates::add);
        for (int length : candidates) {
            if (restore(context, conversation, job.tokens(0, length))) {
                return length;
            }
        }
        return 0;
    }

    private boolean restore(LlamaContext context, Conversation conversation, int[] tokens) {
        OptionalLong size = snapshots.size(conversation.job.audience(), tokens);
        if (size.isEmpty()) {
            return false;
        }
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment state = arena.allocate(size.getAsLong());
            return snapshots.read(conversation.job.audience(), tokens, state)
                    && context.restoreState(conversation.sequence, state);
        }
    }

    @Override
    public int nextPause(Conversation conversation) {
        Job job = conversation.job;
        if (conversation.computed >= job.promptLength()) {
            return Integer.MAX_VALUE;
        }
        return boundaries.pauses(prompt(job), job.audience().publicTokens()).stream()
                .filter(pause -> pause > conversation.computed)
                .findFirst()
                .orElse(Integer.MAX_VALUE);
    }

    private static int[] prompt(Job job) {
        return job.tokens(0, job.promptLength());
    }

    @Override
    public void savePause(LlamaContext context, Conversation conversation) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment state = arena.allocate(context.stateSize(conversation.sequence));
            context.saveState(conversation.sequence, state);
            snapshots.write(conversation.job.audience(), conversation.job.tokens(0, conversation.computed), state);
        }
        store.flushSoon();
    }

    @Override
    public void saveLeaving(LlamaContext context, Conversation conversation, boolean parked) {
        // No later request would look for a snapshot in the middle of a prompt.
        if (conversation.computed > (parked ? 0 : conversation.job.promptLength())) {
            savePause(context, conversation);
        }
    }
}
