package io.tiermem.jlama.internal;

import com.github.tjake.jlama.model.AbstractModel;
import com.github.tjake.jlama.tensor.AbstractTensor;
import com.github.tjake.jlama.tensor.KvBufferCache;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.Arrays;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;

/** The tokens that a model has seen so far, as their KV cache. It ignores end tokens, and belongs to one thread. */
public final class Sequence implements AutoCloseable {
    private final AbstractModel engine;
    private final int contextLength;
    private final int vocabulary;
    private final KvPages pages;
    private final AbstractTensor state;
    private final AbstractTensor logits;
    private BooleanSupplier wanted = () -> true;
    private boolean hasState;
    private boolean closed;

    Sequence(AbstractModel engine, int contextLength) {
        this.engine = engine;
        this.contextLength = contextLength;
        this.vocabulary = engine.getConfig().vocabularySize;
        this.pages = new KvPages(engine);
        this.state = engine.makeDenseTensor(1, engine.getConfig().embeddingLength);
        this.logits = engine.makeDenseTensor(1, vocabulary);
    }

    /** Makes a pass throw {@code CANCELLED} at its next layer once it is not wanted. Its tokens are then not appended. */
    void abandonPassesUnless(BooleanSupplier wanted) {
        this.wanted = wanted;
    }

    /** Appends tokens, and returns the likeliest one to follow them. */
    public int next(int... tokens) {
        check(tokens, length(), contextLength, vocabulary);
        return next(tokens, 0, 0);
    }

    /** Appends tokens, if there are any, and returns the one to follow them that {@code uniform}, from 0 to 1, picks. */
    int next(int[] tokens, float temperature, float uniform) {
        return inOneTurn(() -> {
            append(tokens);
            return sample(temperature, uniform);
        });
    }

    void append(int[] tokens) {
        if (closed) {
            throw new IllegalStateException("the sequence is closed");
        }
        for (int from = 0; from < tokens.length; from += WholeTiles.MAX_BATCH) {
            pass(Arrays.copyOfRange(tokens, from, Math.min(from + WholeTiles.MAX_BATCH, tokens.length)));
        }
    }

    private void pass(int[] tokens) {
        int position = length();
        int[] batch = Arrays.copyOf(tokens, WholeTiles.padded(tokens.length));
        KvBufferCache.KvBuffer kv = kv(position + batch.length);
        Runnable pass = () -> {
            try (AbstractTensor states = engine.batchForward(batch, position, kv)) {
                state().copyFrom(states.slice(tokens.length - 1).getMemorySegment());
            }
        };
        if (engine instanceof Engine own) {
            own.pass(batch.length, wanted, pass);
        } else {
            pass.run();
        }
        restored(position + tokens.length, true);
    }

    private int inOneTurn(Supplier<Integer> work) {
        return engine instanceof Engine own ? own.inTurn(work) : work.get();
    }

    /** Declares that the keys and values of some tokens are written, and perhaps the last one's {@link #state}. */
    void restored(int length, boolean withState) {
        pages.buffer.setCurrentContextPosition(length);
        hasState = withState;
    }

    boolean hasState() {
        return hasState;
    }

    /** Returns the token that {@code uniform} picks to follow the {@link #state}. */
    int sample(float temperature, float uniform) {
        int token = engine.sample(state, temperature, uniform, logits);
        if (token < 0) {
            throw BadInput.of("the model's output is not a number; its weights are damaged, so fetch them again");
        }
        return token;
    }

    /** Returns what the last layer made of the last token. */
    MemorySegment state() {
        return state.getMemorySegment();
    }

    int length() {
        return pages.buffer.getCurrentContextPosition();
    }

    /** Returns the logits behind the latest {@link #next(int...)}. */
    public float[] logits() {
        return logits.getMemorySegment().toArray(ValueLayout.JAVA_FLOAT);
    }

    /** Returns the keys and values, with pages for a number of tokens. */
    KvBufferCache.KvBuffer kv(int length) {
        pages.extendTo(length);
        return pages.buffer;
    }

    /** Throws unless the tokens can follow that many others. */
    static void check(int[] tokens, int position, int contextLength, int vocabulary) {
        if (tokens.length == 0) {
            throw BadInput.of("the prompt is empty; give the model at least one token");
        }
        if (tokens.length > contextLength - position) {
            throw BadInput.of("the model's context of " + contextLength + " tokens is full; start a new sequence");
        }
        for (int token : tokens) {
            if (token < 0 || token >= vocabulary) {
                throw BadInput.of("token " + token + " is outside the model's vocabulary of " + vocabulary
                        + "; encode the prompt with this model's own tokenizer");
            }
        }
    }

    @Override
    public void close() {
        if (!closed) {
            closed = true;
            pages.close();
            state.close();
            logits.close();
        }
    }
}
