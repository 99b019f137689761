package io.tiermem.server;

import io.micrometer.core.instrument.DistributionSummary;
import io.micrometer.core.instrument.Timer;
import io.micrometer.prometheusmetrics.PrometheusConfig;
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import io.tiermem.inference.Completion;
import io.tiermem.micrometer.InferenceMetrics;
import io.tiermem.micrometer.TierMemMetrics;
import java.time.Duration;
import java.util.stream.LongStream;

/** What {@code /metrics} shows: the library's meters, and how fast each answer came. */
final class Metrics {
    static final String TYPE = "text/plain; version=0.0.4; charset=utf-8";

    private final PrometheusMeterRegistry registry = new PrometheusMeterRegistry(PrometheusConfig.DEFAULT);

    private final Timer firstToken = Timer.builder("tiermem.server.first.token")
            .description("Time from a request's submission to its first token, its wait in the queue included")
            .serviceLevelObjectives(
                    LongStream.of(25, 50, 100, 250, 500, 1_000, 2_500, 5_000, 10_000, 30_000, 60_000, 300_000)
                            .mapToObj(Duration::ofMillis)
                            .toArray(Duration[]::new))
            .register(registry);

    private final DistributionSummary speed = DistributionSummary.builder("tiermem.server.tokens.per.second")
            .description("The speed of each answer after its first token")
            .serviceLevelObjectives(0.5, 1, 2, 5, 10, 20, 50, 100, 200)
            .register(registry);

    Metrics watch(Served served) {
        TierMemMetrics.of(served.memory()).bindTo(registry);
        new InferenceMetrics(served.model()).bindTo(registry);
        served.model()
                .kvCache()
                .ifPresent(cache -> TierMemMetrics.of(cache, "conversations").bindTo(registry));
        return this;
    }

    /** @param elapsed from its submission to its end */
    void record(Completion completion, Duration elapsed) {
        completion.timeToFirstToken().ifPresent(first -> {
            firstToken.record(first);
            int later = completion.tokens().length - 1;
            if (later > 0 && elapsed.minus(first).isPositive()) {
                speed.record(later * 1e9 / elapsed.minus(first).toNanos());
            }
        });
    }

    String scrape() {
        return registry.scrape();
    }
}
