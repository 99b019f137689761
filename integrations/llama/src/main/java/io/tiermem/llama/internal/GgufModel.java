package io.tiermem.llama.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.tiermem.api.KvCache;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.TieredMemory;
import io.tiermem.api.spi.Remedies;
import io.tiermem.chat.TextStream;
import io.tiermem.inference.Completion;
import io.tiermem.inference.Generation;
import io.tiermem.inference.InferenceStats;
import io.tiermem.inference.LanguageModel;
import io.tiermem.inference.Request;
import io.tiermem.inference.internal.Job;
import io.tiermem.inference.internal.RequestQueue;
import io.tiermem.llama.internal.batch.Batcher;
import io.tiermem.llama.internal.batch.Boundaries;
import io.tiermem.llama.internal.ffi.GgmlTensor;
import io.tiermem.llama.internal.ffi.GraphHook;
import io.tiermem.llama.internal.ffi.Libllama;
import io.tiermem.llama.internal.ffi.ModelFacts;
import io.tiermem.llama.internal.ffi.Native;
import io.tiermem.llama.internal.ffi.Sampler;
import io.tiermem.llama.internal.ffi.ThreadPool;
import io.tiermem.llama.internal.weights.ExpertCounts;
import io.tiermem.llama.internal.weights.Feeder;
import io.tiermem.llama.internal.weights.RepackedWeights;
import io.tiermem.llama.internal.weights.TieredWeights;
import io.tiermem.llama.internal.weights.Weights;
import io.tiermem.models.ModelFiles;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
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
public final class GgufModel implements LanguageModel {
    private final Libllama library;
    private final ModelFiles files;
    private final TieredMemory memory;
    private final long pointer;
    private final ModelFacts facts;
    private final Vocabulary vocabulary;
    private final Prompts prompts;
    private final RequestQueue queue;
    private @Nullable Weights weights;
    private volatile @Nullable Batcher batcher;

    /** Every use holds this for reading, so that closing waits for them. */
    private final ReentrantReadWriteLock life = new ReentrantReadWriteLock();

    /** The batcher and lone generations take turns, since the tensors point at the running one's leases. */
    private final ReentrantLock turn = new ReentrantLock(true);

    private boolean closed;

    private GgufModel(Libllama library, TieredMemory memory, ModelFiles files, long pointer) {
        this.library = library;
        this.files = files;
        this.memory = memory;
        this.pointer = pointer;
        facts = new ModelFacts(library, pointer);
        vocabulary = new Vocabulary(library, pointer);
        String template = Native.string(library.call("llama_model_chat_template", pointer, 0));
        prompts = new Prompts(files.files().getFirst(), template, vocabulary);
        queue = new RequestQueue(prompts, this::contextLength, job -> batcher().wake(job));
    }

    /** Loads a model, whatever the budget is. */
    public static GgufModel load(Libllama library, TieredMemory memory, Path path) {
        return load(library, memory, path, files -> ModelLoader.loadHollow(library, files))
                .prepare(GgufModel::requireGenerator)
                .prepare(model -> model.weights = new TieredWeights(library, model.pointer, model.files, memory));
    }

    /** Reads a whole model into the budget, in llama.cpp's repacked form. It starts later, and decodes faster. */
    public static GgufModel loadRepacked(Libllama library, TieredMemory memory, Path path) {
        RepackedWeights repacked;
        try (ModelFiles files = ModelFiles.open(memory, path)) {
            repacked = new RepackedWeights(memory, files);
        }
        try {
            return load(library, memory, path, files -> ModelLoader.loadRepacked(library, files))
                    .prepare(model -> model.weights = repacked)
                    .prepare(GgufModel::requireGenerator);
        } catch (RuntimeException e) {
            repacked.close();
            throw e;
        }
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
            model = new GgufModel(library, memory, files, loader.applyAsLong(files));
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
            throw new TierMemException(
                    Reason.IO, "Cannot read " + file + " (" + e + "); " + Remedies.of(e, "check the drive"), e);
        }
    }

    /** Throws unless the model can turn a prompt into an answer. */
    public void requireGenerator() {
        if (!vocabulary.present() || !facts.predictsTokens()) {
            throw badInput(files.files().getFirst()
                    + " has no tokenizer or does not predict the next token; use a model that generates text");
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

    /** Returns the weights of a model that is neither a baseline nor repacked. */
    public TieredWeights weights() {
        return (TieredWeights) Objects.requireNonNull(weights);
    }

    /** Returns the totals for each layer whose experts come through tiermem. */
    public Map<Integer, ExpertCounts> expertCounts() {
        return weights instanceof TieredWeights tiered ? tiered.countsByLayer() : Map.of();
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

    /** Generates through the batcher if that has a KV cache or is busy, and otherwise in a context of its own. */
    public int[] generate(int[] prompt, int maxTokens, float temperature, long seed, IntConsumer onToken) {
        if (kvCache().isPresent() || queue.stats().running() > 0) {
            return complete(prompt, maxTokens, temperature, seed, onToken).tokens();
        }
        return whileOpen(() -> {
            Request request = request(prompt, maxTokens, temperature);
            turn.lock();
            try (Sampler sampler = new Sampler(facts, request, seed, maxTokens);
                    Sequence sequence = open(prompt.length + maxTokens)) {
                return sequence.answer(prompt, maxTokens, vocabulary, sampler, onToken);
            } finally {
                turn.unlock();
            }
        });
    }

    /** Generates through the batcher. If the callback throws, the answer is cancelled and keeps its KV. */
    public Completion complete(int[] prompt, int maxTokens, float temperature, long seed, IntConsumer onToken) {
        return whileOpen(() -> {
            batcher().awaitEarlierBlocks();
            try (Job job = queue.submit(request(prompt, maxTokens, temperature).withSeed(seed))) {
                for (int position = prompt.length; job.awaitToken(position); position++) {
                    onToken.accept(job.tokens(position, position + 1)[0]);
                }
                return job.await();
            }
        });
    }

    private Request request(int[] prompt, int maxTokens, float temperature) {
        if (turn.isHeldByCurrentThread()) {
            throw new IllegalStateException("A model cannot generate from within its own callback");
        } else if (prompt.length == 0) {
            throw badInput("The prompt is empty; give at least one token");
        } else if (maxTokens < 0 || !(temperature >= 0) || Float.isInfinite(temperature)) {
            throw badInput("The limit of tokens and the temperature must be 0 or more, not " + maxTokens + " and "
                    + temperature);
        } else if ((long) prompt.length + maxTokens > facts.trainedContext()) {
            throw badInput("A prompt of " + prompt.length + " tokens and an answer of " + maxTokens
                    + " exceed the model's context of " + facts.trainedContext() + "; shorten either");
        }
        IntStream.of(prompt).forEach(vocabulary::requireKnown);
        return Request.tokens(prompt).withMaxTokens(maxTokens).withTemperature(Math.min(temperature, 100));
    }

    /** Makes the batcher at its first use, since a budget that is too small for it may still run {@link #generate}. */
    private synchronized Batcher batcher() {
        if (batcher == null) {
            if (facts.hasEncoder()) {
                throw badInput(files.files().getFirst()
                        + " has an encoder, so it can be neither batched nor cached; use generate without a KV cache");
            }
            batcher = new Batcher(facts, Objects.requireNonNull(weights), memory, queue, turn);
        }
        return batcher;
    }

    /** Adds a KV cache, before the first request and after any change of the budget. */
    public void openCache(Consumer<KvCache.Builder> settings) {
        batcher().openCache(settings, files.files(), new Boundaries(vocabulary::isControl, vocabulary::endsAnswer));
    }

    @Override
    public Generation submit(Request request) {
        return whileOpen(() -> queue.submit(request));
    }

    @Override
    public int contextLength() {
        return whileOpen(() -> batcher().contextLength());
    }

    @Override
    public void sharePrefix(List<Map<String, String>> messages) {
        var _ = whileOpen(() -> {
            queue.sharePrefix(messages);
            return messages;
        });
    }

    @Override
    public void sharePrefix(int[] tokens) {
        queue.sharePrefix(tokens);
    }

    @Override
    public void limitRequests(int running, int waiting) {
        queue.limitRequests(running, waiting);
    }

    @Override
    public InferenceStats stats() {
        return queue.stats();
    }

    @Override
    public Optional<KvCache> kvCache() {
        return Optional.ofNullable(batcher).flatMap(Batcher::cache);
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
                Feeder feeder = weights.open(pool, 0);
                cleanUp.push(feeder::close);
                hook = feeder;
            }
            return new Sequence(facts, capacity, pool, hook, () -> cleanUp.forEach(Runnable::run));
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
                queue.close();
                Optional.ofNullable(batcher).ifPresent(Batcher::close);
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
