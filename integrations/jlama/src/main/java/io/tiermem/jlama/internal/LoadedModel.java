package io.tiermem.jlama.internal;

import com.github.tjake.jlama.model.AbstractModel;
import io.tiermem.api.KvCache;
import io.tiermem.api.Stats;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TieredMemory;
import io.tiermem.chat.TextStream;
import io.tiermem.inference.InferenceStats;
import io.tiermem.inference.LanguageModel;
import io.tiermem.inference.Request;
import io.tiermem.models.ModelFiles;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.IntConsumer;
import org.jspecify.annotations.Nullable;

/**
 * A model that is ready to run, on tiermem ({@link #load}) or on a {@linkplain Baselines baseline}. The methods that it
 * shares with {@link io.tiermem.jlama.JlamaModel} are documented there.
 */
public final class LoadedModel implements LanguageModel {
    private final ModelFolder folder;
    private final AbstractModel engine;
    private final long byteSize;
    final @Nullable ModelCache cache;
    private final RunningMemory running;
    private final Scheduler scheduler;
    private final Runnable releaseWeights;
    private volatile boolean closed;

    LoadedModel(
            ModelFolder folder,
            AbstractModel engine,
            long byteSize,
            @Nullable ModelCache cache,
            RunningMemory running,
            Runnable releaseWeights) {
        this.folder = folder;
        this.engine = engine;
        this.byteSize = byteSize;
        this.cache = cache;
        this.running = running;
        this.releaseWeights = releaseWeights;
        var footprint = new Footprint(folder.config(), KvPages.Size.of(engine));
        scheduler = new Scheduler(folder, this::newSequence, footprint, running, cache);
    }

    /** Loads a model on tiermem, without a KV cache. */
    public static LoadedModel load(TieredMemory memory, Path path) {
        return load(memory, path, null);
    }

    /** Loads a model on tiermem, with a KV cache if there are settings for one. */
    public static LoadedModel load(TieredMemory memory, Path path, @Nullable Consumer<KvCache.Builder> settings) {
        ModelFolder folder = ModelFolder.read(path);
        ModelFiles files = ModelFiles.open(memory, path);
        try {
            var weights = new InPlaceWeights(memory, files, folder.config());
            var leases = new PlannedLeases(memory, weights, folder.config());
            try {
                var engine = new Engine(folder, weights, leases);
                long largestStep = largestStep(memory, weights);
                ModelCache cache = settings == null
                        ? null
                        : ModelCache.open(
                                memory,
                                new BlockLayout(engine),
                                budget(memory.stats()),
                                largestStep,
                                settings,
                                () -> Fingerprint.start(memory, files, folder.configJson()));
                long taken = largestStep + (cache == null ? 0 : cache.cache().memoryBytes());
                var running = new RunningMemory(memory, () -> room(memory.stats(), taken));
                var model = new LoadedModel(folder, engine, files.byteSize(), cache, running, () -> {
                    leases.close();
                    files.close();
                });
                if (cache != null) {
                    model.warmUp();
                }
                return model;
            } catch (RuntimeException | Error e) {
                leases.close();
                throw e;
            }
        } catch (RuntimeException | Error e) {
            files.close();
            throw e;
        }
    }

    private static long budget(Stats stats) {
        return stats.budget(Tier.DRAM) + stats.budget(Tier.CXL);
    }

    /** Returns the whole pages of DRAM that requests may use beside some bytes. */
    private static long room(Stats stats, long taken) {
        long bytes = Math.min(stats.budget(Tier.DRAM), budget(stats) - taken);
        return bytes - bytes % TieredMemory.PAGE_SIZE;
    }

    /** Loads the code that a cached prompt's first token runs, which would take longer than finding the prompt does. */
    private void warmUp() {
        try (Sequence sequence = newSequence()) {
            encode("Tell me 3 things, please. ".repeat(100));
            sequence.sample(0, 0);
        } catch (TierMemException _) {
            // A request meets the same failure, and reports it.
        }
    }

    /** Returns the footprint of the model's largest step, and reads no weights. */
    public static long minimumBudget(TieredMemory memory, Path path) {
        ModelConfig config = ModelFolder.read(path).config();
        try (ModelFiles files = ModelFiles.open(memory, path)) {
            return largestStep(memory, new InPlaceWeights(memory, files, config));
        }
    }

    private static long largestStep(TieredMemory memory, InPlaceWeights weights) {
        return weights.steps().stream().mapToLong(memory::footprint).max().orElseThrow();
    }

    public int[] encode(String prompt) {
        return folder.tokenizer().encodePrompt(prompt);
    }

    public int[] encode(List<Map<String, String>> messages) {
        return folder.tokenizer().encodeChat(messages);
    }

    public String decode(int[] tokens) {
        return folder.tokenizer().text(tokens);
    }

    /** Starts to turn tokens into text, one at a time. */
    public TextStream textStream() {
        return folder.tokenizer().textStream();
    }

    /** Starts an empty sequence, for callers that drive the loop themselves. */
    public Sequence newSequence() {
        requireOpen();
        return new Sequence(engine, contextLength());
    }

    private void requireOpen() {
        if (closed) {
            throw new IllegalStateException("the model is closed");
        }
    }

    public int[] generate(int[] prompt, int maxTokens, float temperature, long seed, IntConsumer onToken) {
        return generate("", prompt, maxTokens, temperature, seed, onToken).tokens();
    }

    public Generation generate(
            String tenant, int[] prompt, int maxTokens, float temperature, long seed, IntConsumer onToken) {
        Objects.requireNonNull(tenant, "tenant");
        if (maxTokens < 0) {
            throw BadInput.of("cannot generate " + maxTokens + " tokens; ask for 0 or more");
        }
        if (!Float.isFinite(temperature) || temperature < 0) {
            throw BadInput.of("the temperature is " + temperature + "; use 0 for greedy output, or a positive number");
        }
        int context = contextLength();
        if (maxTokens > context - prompt.length) {
            throw BadInput.of("a prompt of " + prompt.length + " tokens and " + maxTokens
                    + " new ones exceed the model's context of " + context + "; shorten the prompt or ask for fewer");
        }
        requireOpen();
        if (maxTokens == 0) {
            return new Generation(new int[0], 0);
        }
        Sequence.check(prompt, 0, context, folder.config().vocabulary());
        if (cache != null) {
            cache.awaitEarlierBlocks();
        }
        var call = new DirectCall(
                scheduler.queue, tenant, prompt, maxTokens, temperature, seed, folder.endTokens(), onToken);
        scheduler.run(call);
        return call.result();
    }

    @Override
    public io.tiermem.inference.Generation submit(Request request) {
        return scheduler.queue.submit(request);
    }

    @Override
    public int contextLength() {
        return folder.config().contextLength();
    }

    @Override
    public void sharePrefix(List<Map<String, String>> messages) {
        scheduler.queue.sharePrefix(messages);
    }

    @Override
    public void sharePrefix(int[] tokens) {
        scheduler.queue.sharePrefix(tokens);
    }

    @Override
    public void limitRequests(int running, int waiting) {
        scheduler.queue.limitRequests(running, waiting);
        scheduler.startWaiting();
    }

    @Override
    public InferenceStats stats() {
        return scheduler.queue.stats();
    }

    @Override
    public Optional<KvCache> kvCache() {
        return Optional.ofNullable(cache).map(ModelCache::cache);
    }

    /** Returns a view that ignores the KV cache, to measure against. Close this model, and not the view. */
    public LoadedModel withoutCache() {
        return new LoadedModel(folder, engine, byteSize, null, running, () -> {});
    }

    public long byteSize() {
        return byteSize;
    }

    public AbstractModel engine() {
        return engine;
    }

    @Override
    public synchronized void close() {
        if (!closed) {
            scheduler.close();
            closed = true;
            engine.close();
            try {
                if (cache != null) {
                    cache.close();
                }
            } finally {
                releaseWeights.run();
            }
        }
    }
}
