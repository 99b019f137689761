package io.tiermem.micrometer;

import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.binder.MeterBinder;
import io.tiermem.inference.InferenceStats;
import io.tiermem.inference.LanguageModel;

/**
 * Publishes a model's {@link InferenceStats}, in the manner of {@link TierMemMetrics}. It stands apart so that only its
 * users need {@code tiermem-inference}.
 *
 * {@snippet :
 * new InferenceMetrics(model).bindTo(registry);
 * }
 */
public final class InferenceMetrics implements MeterBinder {
    private static final String TOKENS = "tokens";
    private static final String REQUESTS = "requests";

    private final LanguageModel model;
    private final Tags tags;

    /**
     * Makes a binder for a model.
     *
     * @param tags keys and values, in turn; they tell several models apart
     */
    @SuppressWarnings("exports") // A transitive requirement would make every user of this module compile against it.
    public InferenceMetrics(LanguageModel model, String... tags) {
        this.model = model;
        this.tags = Tags.of(tags);
    }

    @Override
    public void bindTo(MeterRegistry registry) {
        var meters = new Meters<>(registry, model, LanguageModel::stats, tags);
        meters.counter("inference.prompt", TOKENS, "Tokens that prompts asked for", InferenceStats::promptTokens);
        meters.counter("inference.cached", TOKENS, "Prompt tokens found in the KV cache", InferenceStats::cachedTokens);
        meters.counter("inference.generated", TOKENS, "Tokens in answers", InferenceStats::generatedTokens);
        meters.gauge("inference.waiting", REQUESTS, "Requests in the queue", InferenceStats::waiting);
        meters.gauge(
                "inference.running", REQUESTS, "Requests that have started and not ended", InferenceStats::running);
        meters.counter(
                "inference.parked",
                REQUESTS,
                "Times that a request was parked for want of memory",
                InferenceStats::parked);
        meters.counter("inference.refused", REQUESTS, "Requests refused by a full queue", InferenceStats::refused);
        meters.counter(
                "inference.failed", REQUESTS, "Requests that failed after they had started", InferenceStats::failed);
    }
}
