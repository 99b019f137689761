package io.tiermem.llama.internal.ffi;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.inference.Request;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.util.stream.Stream;

/** A chain of llama.cpp's samplers for one answer. One thread uses it. */
public final class Sampler implements AutoCloseable {
    /** Anything lower is greedy, since dividing the logits by it could overflow. */
    private static final double LEAST_TEMPERATURE = 1e-20;

    private static final long CANDIDATE_BYTES = Release.CANDIDATE.layout().byteSize();
    private static final long LOGIT_OFFSET = Release.CANDIDATE.offset("logit");

    private final Libllama library;
    private final int vocabularySize;
    private final long chain;

    /** @param mostTokens the length that the answer may reach, all of which the penalties remember */
    public Sampler(ModelFacts model, Request request, long seed, int mostTokens) {
        library = model.library();
        vocabularySize = model.vocabularySize();
        chain = library.call("llama_sampler_chain_init", 1); // Its one parameter turns timing off.
        if (request.repetitionPenalty() != 1 || request.frequencyPenalty() != 0 || request.presencePenalty() != 0) {
            addPenalties(request, Math.max(1, mostTokens));
        }
        if (request.temperature() < LEAST_TEMPERATURE) {
            add("greedy");
            return;
        }
        add("top_k", (long) request.topK());
        add("top_p", (float) request.topP(), 1L);
        add("min_p", (float) request.minP(), 1L);
        add("temp", (float) request.temperature());
        // The seed has 32 bits, and all ones would ask for a random one.
        add("dist", Math.floorMod(seed, 0xffff_ffffL));
    }

    private void addPenalties(Request request, long window) {
        var repetition = (float) request.repetitionPenalty();
        var frequency = (float) request.frequencyPenalty();
        var presence = (float) request.presencePenalty();
        if (library.release().penaltiesTakeVocabularySize()) {
            add("penalties", (long) vocabularySize, window, repetition, frequency, presence);
        } else {
            add("penalties", window, repetition, frequency, presence);
        }
    }

    /** Adds the sampler of a name. Each argument is a Float, or a Long for any integer. */
    private void add(String name, Object... arguments) {
        MemoryLayout[] types = Stream.of(arguments)
                .map(argument -> argument instanceof Float ? JAVA_FLOAT : JAVA_LONG)
                .toArray(MemoryLayout[]::new);
        var sampler =
                (long) library.call("llama_sampler_init_" + name, FunctionDescriptor.of(JAVA_LONG, types), arguments);
        library.call("llama_sampler_chain_add", chain, sampler);
    }

    /** Chooses the answer's next token. The logits may be a context's, or ones that were stored. */
    public int sample(MemorySegment logits) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment candidates = arena.allocate(Release.CANDIDATE.layout(), vocabularySize);
            for (int token = 0; token < vocabularySize; token++) {
                float logit = logits.getAtIndex(JAVA_FLOAT_UNALIGNED, token);
                if (Float.isNaN(logit)) { // llama.cpp's samplers would abort, or index out of bounds.
                    throw new TierMemException(
                            Reason.BAD_INPUT,
                            "The model's output is not a number; its weights are damaged, so fetch them again");
                }
                candidates.set(JAVA_INT, token * CANDIDATE_BYTES, token);
                candidates.set(JAVA_FLOAT, token * CANDIDATE_BYTES + LOGIT_OFFSET, logit);
            }
            MemorySegment array = arena.allocate(Release.CANDIDATES.layout());
            Release.CANDIDATES.set(array, "data", candidates.address());
            Release.CANDIDATES.set(array, "size", vocabularySize);
            library.call("llama_sampler_apply", chain, array.address());
            // A sampler may have moved the candidates to a buffer of its own.
            long chosen =
                    Release.CANDIDATES.get(array, "data") + Release.CANDIDATES.get(array, "selected") * CANDIDATE_BYTES;
            int token = Native.MEMORY.get(JAVA_INT, chosen);
            library.call("llama_sampler_accept", chain, token);
            return token;
        }
    }

    @Override
    public void close() {
        library.call("llama_sampler_free", chain);
    }
}
