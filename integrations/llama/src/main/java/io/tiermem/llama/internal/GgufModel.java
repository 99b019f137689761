package io.tiermem.llama.internal;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.TieredMemory;
import io.tiermem.chat.TextStream;
import io.tiermem.llama.internal.ffi.GgmlTensor;
import io.tiermem.llama.internal.ffi.GraphHook;
import io.tiermem.llama.internal.ffi.Libllama;
import io.tiermem.llama.internal.ffi.Native;
import io.tiermem.llama.internal.ffi.ThreadPool;
import io.tiermem.llama.internal.weights.ExpertCounts;
import io.tiermem.llama.internal.weights.TieredWeights;
import io.tiermem.llama.internal.weights.WeightFeeder;
import io.tiermem.models.ModelFiles;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.Consumer;
import java.util.function.IntConsumer;
import java.util.function.Supplier;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** A GGUF model that llama.cpp has loaded, with its weights in tiered memory or, as a baseline, in its own mapping. */
public final class GgufModel implements AutoCloseable {
    /** Anything lower is greedy, since dividing the logits by it could overflow. */
    private static final float LEAST_TEMPERATURE = 1e-20f;

    private final Libllama library;
    private final ModelFiles files;
    private final long pointer;
    private final Vocabulary vocabulary;
    private final Prompts prompts;
    private @Nullable TieredWeights weights;

    /** Every use holds this for reading, so that closing waits for them. */
    private final ReentrantReadWriteLock life = new ReentrantReadWriteLock();

    /** Generations take turns, since the tensors point at the running one's leases. */
    private final ReentrantLock turn = new ReentrantLock(true);

    private boolean closed;

    private GgufModel(Libllama library, ModelFiles files, long pointer) {
        this.library = library;
        this.files = files;
        this.pointer = pointer;
        vocabulary = new Vocabulary(library, pointer);
        String template = Native.string(library.call("llama_model_chat_template", pointer, 0));
        prompts = new Prompts(files.files().getFirst(), template, vocabulary);
    }

    /** Loads a model, whatever the budget is. */
    public static GgufModel load(Libllama library, TieredMemory memory, Path path) {
        return load(library, memory, path, files -> ModelLoader.loadHollow(library, files))
                .prepare(GgufModel::requireGenerator)
                .prepare(model -> model.weights = new TieredWeights(library, model.pointer, model.files, memory));
    }

    /** Loads a model as stock llama.cpp does. The memory is only used to check the files. */
    public static GgufModel loadStock(Libllama library, TieredMemory memory, Path path, boolean repack) {
        return load(library, memory, path, files -> ModelLoader.loadStock(library, files, repack));
    }

    private static GgufModel load(Libllama library, TieredMemory memory, Path path, ToLongFunction<ModelFiles> loader) {
        ModelFiles files = ModelFiles.open(memory, path);
        GgufModel model;
        try {
            requireGguf(files);
            model = new GgufModel(library, files, loader.applyAsLong(files));
        } catch (RuntimeException e) {
            files.close();
            throw e;
        }
        return model;
    }

    private static void requireGguf(ModelFiles files) {
        Path file = files.files().getFirst();
        try (var in = Files.newInputStream(file)) {
            if (!Arrays.equals(in.readNBytes(4), "GGUF".getBytes(UTF_8))) {
                throw badInput(file + " is not a GGUF file; convert it, or run it with tiermem-jlama");
            }
        } catch (IOException e) {
            throw new TierMemException(Reason.IO, "Cannot read " + file + " (" + e + "); check the drive", e);
        }
    }

    /** Throws unless the model can turn a prompt into an answer. */
    public void requireGenerator() {
        if (!vocabulary.present()
                || !library.test("llama_model_has_decoder", pointer)
                || library.test("llama_model_is_diffusion", pointer)
                || metadata(metadata("general.architecture") + ".attention.causal")
                        .equals("false")) {
            throw badInput(files.files().getFirst()
                    + " has no tokenizer or does not predict the next token; use a model that generates text");
        }
    }

    /** Returns a short value of the file's metadata as text, which is empty if it is missing. */
    private String metadata(String key) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment value = arena.allocate(256);
            library.call(
                    "llama_model_meta_val_str",
                    pointer,
                    arena.allocateFrom(key).address(),
                    value.address(),
                    value.byteSize());
            return value.getString(0);
        }
    }

    /** Runs a step of loading, and closes the model if it fails. */
    public GgufModel prepare(Consumer<GgufModel> step) {
        try {
            step.accept(this);
            return this;
        } catch (RuntimeException e) {
            close();
            throw e;
        }
    }

    /** Returns the weights of a model that is not a baseline. */
    public TieredWeights weights() {
        return Objects.requireNonNull(weights);
    }

    /** Returns the totals for each layer whose experts come through tiermem. */
    public Map<Integer, ExpertCounts> expertCounts() {
        return weights == null ? Map.of() : weights.countsByLayer();
    }

    public List<GgmlTensor> tensors() {
        return library.tensors(pointer);
    }

    public long byteSize() {
        return files.byteSize();
    }

    public int[] encode(String prompt) {
        return whileOpen(() -> prompts.encode(prompt));
    }

    public int[] encode(List<Map<String, String>> messages) {
        return whileOpen(() -> prompts.encode(messages));
    }

    public TextStream textStream() {
        return new TextStream(token -> whileOpen(() -> vocabulary.bytes(token, false)), false);
    }

    public String decode(int[] tokens) {
        TextStream text = textStream();
        return IntStream.of(tokens).mapToObj(text::add).collect(Collectors.joining()) + text.finish();
    }

    public int[] generate(int[] prompt, int maxTokens, float temperature, long seed, IntConsumer onToken) {
        return whileOpen(() -> {
            check(prompt, maxTokens, temperature);
            if (turn.isHeldByCurrentThread()) {
                throw new IllegalStateException("A model cannot generate from within its own callback");
            }
            turn.lock();
            long sampler = newSampler(temperature, seed);
            try (Sequence sequence = open(prompt.length + maxTokens)) {
                int[] next = start(sequence, prompt);
                IntStream.Builder answer = IntStream.builder();
                for (int count = 0; count < maxTokens; count++) {
                    sequence.feed(next);
                    int token = sequence.sample(sampler);
                    if (vocabulary.endsAnswer(token)) {
                        break;
                    }
                    answer.add(token);
                    onToken.accept(token);
                    next = new int[] {token};
                }
                return answer.build().toArray();
            } finally {
                library.call("llama_sampler_free", sampler);
                turn.unlock();
            }
        });
    }

    private void check(int[] prompt, int maxTokens, float temperature) {
        int context = (int) library.call("llama_model_n_ctx_train", pointer);
        if (prompt.length == 0) {
            throw badInput("The prompt is empty; give at least one token");
        } else if (maxTokens < 0 || !(temperature >= 0) || Float.isInfinite(temperature)) {
            throw badInput("The limit of tokens and the temperature must be 0 or more, not " + maxTokens + " and "
                    + temperature);
        } else if ((long) prompt.length + maxTokens > context) {
            throw badInput("A prompt of " + prompt.length + " tokens and an answer of " + maxTokens
                    + " exceed the model's context of " + context + "; shorten either");
        }
        IntStream.of(prompt).forEach(vocabulary::requireKnown);
    }

    /** Returns the decoder's first input. That is the prompt, unless the model has an encoder for it. */
    private int[] start(Sequence sequence, int[] prompt) {
        if (!library.test("llama_model_has_encoder", pointer)) {
            return prompt;
        }
        sequence.feedEncoder(prompt);
        int first = (int) library.call("llama_model_decoder_start_token", pointer);
        return new int[] {first >= 0 ? first : vocabulary.beginToken()};
    }

    private long newSampler(float temperature, long seed) {
        if (temperature < LEAST_TEMPERATURE) {
            return library.call("llama_sampler_init_greedy");
        }
        long chain = library.call("llama_sampler_chain_init", 1); // Its one parameter turns timing off.
        var scale = (long)
                library.call("llama_sampler_init_temp", FunctionDescriptor.of(JAVA_LONG, JAVA_FLOAT), temperature);
        library.call("llama_sampler_chain_add", chain, scale);
        // The seed has 32 bits, and all ones would ask for a random one.
        library.call(
                "llama_sampler_chain_add",
                chain,
                library.call("llama_sampler_init_dist", Math.floorMod(seed, 0xffff_ffffL)));
        return chain;
    }

    /** Starts a conversation of up to some tokens. Close it before another starts, and before the model closes. */
    public Sequence open(int capacity) {
        return open(capacity, null);
    }

    /** As {@link #open(int)}, with a hook of a baseline's own. */
    public Sequence open(int capacity, @Nullable GraphHook baselineHook) {
        var pool = new ThreadPool(library);
        Deque<Runnable> cleanUp = new ArrayDeque<>(List.of(pool::close));
        try {
            GraphHook hook = baselineHook;
            if (weights != null) {
                WeightFeeder feeder = weights.open(pool);
                cleanUp.push(feeder::close);
                hook = feeder;
            }
            return new Sequence(
                    library, pointer, vocabulary.size(), capacity, pool, hook, () -> cleanUp.forEach(Runnable::run));
        } catch (RuntimeException e) {
            cleanUp.forEach(Runnable::run);
            throw e;
        }
    }

    private <T> T whileOpen(Supplier<T> use) {
        life.readLock().lock();
        try {
            if (closed) {
                throw new IllegalStateException("The model is closed");
            }
            return use.get();
        } finally {
            life.readLock().unlock();
        }
    }

    @Override
    public void close() {
        if (life.getReadHoldCount() > 0) {
            throw new IllegalStateException("A model cannot close from within its own callback");
        }
        life.writeLock().lock();
        try {
            if (!closed) {
                closed = true;
                library.call("llama_model_free", pointer);
                if (weights != null) {
                    weights.close();
                }
                files.close();
            }
        } finally {
            life.writeLock().unlock();
        }
    }

    private static TierMemException badInput(String message) {
        return new TierMemException(Reason.BAD_INPUT, message);
    }
}
