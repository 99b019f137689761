package io.tiermem.llama.internal.batch;

import io.tiermem.api.Reservation;
import io.tiermem.api.TieredMemory;
import io.tiermem.llama.internal.ffi.Batch;
import io.tiermem.llama.internal.ffi.GgmlTensor;
import io.tiermem.llama.internal.ffi.GraphHook;
import io.tiermem.llama.internal.ffi.Libllama;
import io.tiermem.llama.internal.ffi.LlamaContext;
import io.tiermem.llama.internal.ffi.ThreadPool;
import io.tiermem.llama.internal.weights.Feeder;
import io.tiermem.llama.internal.weights.Weights;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.BitSet;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The context that running conversations share, charged to the budget. llama.cpp allocates and clears a context's whole
 * KV at once, so this one grows and shrinks by being replaced. After a failure it can only be closed.
 */
final class Workspace implements AutoCloseable {
    private final Libllama library;
    private final Contexts contexts;
    private final Weights weights;
    private final long cacheBytes;
    private final Reservation reservation;
    private final ThreadPool pool;
    private final BitSet sequencesInUse = new BitSet();
    private Shape shape = new Shape(0, 0);
    private @Nullable LlamaContext context;
    private @Nullable Feeder feeder;

    /** A context is made before its feeder, which takes the budget that is left afterwards. */
    private final class CurrentFeeder implements GraphHook {
        @Override
        public boolean before(GgmlTensor node) {
            return feeder().before(node);
        }

        @Override
        public boolean after(GgmlTensor node) {
            return feeder().after(node);
        }

        @Override
        public void finish() {
            feeder().finish();
        }
    }

    /** @param cacheBytes the weights leave this much of the budget unpinned, for the KV cache to grow into */
    Workspace(Libllama library, Contexts contexts, Weights weights, TieredMemory memory, long cacheBytes) {
        this.library = library;
        this.contexts = contexts;
        this.weights = weights;
        this.cacheBytes = cacheBytes;
        reservation = memory.reserve(0);
        pool = new ThreadPool(library);
    }

    Shape shape() {
        return shape;
    }

    LlamaContext context() {
        return Objects.requireNonNull(context);
    }

    private Feeder feeder() {
        return Objects.requireNonNull(feeder);
    }

    /** Gives a conversation an empty sequence. */
    void place(Conversation conversation) {
        conversation.sequence = sequencesInUse.nextClearBit(contexts.firstSequence());
        sequencesInUse.set(conversation.sequence);
    }

    void remove(Conversation conversation) {
        context().truncate(conversation.sequence, 0);
        sequencesInUse.clear(conversation.sequence);
        conversation.sequence = Conversation.NO_SEQUENCE;
    }

    /** Returns the most memory that {@link #reshape} takes, as it holds a copy of the conversations beside a context. */
    long peakOfReshape(Shape next, List<Conversation> placed) {
        long copies = placed.stream()
                .mapToLong(conversation -> context().stateSize(conversation.sequence))
                .sum();
        return copies == 0 ? contexts.bytes(next) : copies + Math.max(contexts.bytes(shape), contexts.bytes(next));
    }

    /** Replaces the context, and carries over all the conversations that have a place in it. */
    void reshape(Shape next, List<Conversation> placed) {
        closeFeeder(); // The reservation would otherwise wait for its pins.
        reservation.resize(Math.max(reservation.byteSize(), peakOfReshape(next, placed)));
        try (Arena arena = Arena.ofConfined()) {
            List<MemorySegment> states = placed.stream()
                    .map(conversation -> copy(conversation, arena))
                    .toList();
            closeContext();
            context = contexts.open(next, pool, new CurrentFeeder());
            shape = next;
            for (int i = 0; i < placed.size(); i++) {
                Conversation conversation = placed.get(i);
                place(conversation);
                if (conversation.computed > 0 && !context.restoreState(conversation.sequence, states.get(i))) {
                    conversation.computed = 0;
                }
            }
        }
        library.releaseFreedMemory();
        reservation.resize(contexts.bytes(next));
        feeder = weights.open(pool, cacheBytes);
    }

    private MemorySegment copy(Conversation conversation, Arena arena) {
        MemorySegment state = arena.allocate(context().stateSize(conversation.sequence));
        context().saveState(conversation.sequence, state);
        return state;
    }

    /** @param decoding how many of the batch's tokens are conversations' newest, and not parts of prompts */
    void decode(Batch batch, int decoding) {
        feeder().expectDecoding(decoding);
        context().decode(batch);
    }

    private void closeFeeder() {
        if (feeder != null) {
            feeder.close();
            feeder = null;
        }
    }

    private void closeContext() {
        if (context != null) {
            context.close();
            context = null;
            sequencesInUse.clear();
            library.releaseFreedMemory();
        }
    }

    @Override
    public void close() {
        closeFeeder();
        closeContext();
        pool.close();
        reservation.close();
    }
}
