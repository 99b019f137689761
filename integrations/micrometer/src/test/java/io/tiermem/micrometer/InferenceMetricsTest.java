package io.tiermem.micrometer;

import static org.assertj.core.api.Assertions.assertThat;

import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import io.tiermem.inference.InferenceStats;
import io.tiermem.inference.LanguageModel;
import java.lang.reflect.Proxy;
import java.util.List;
import org.junit.jupiter.api.Test;

class InferenceMetricsTest {
    private record Counters(
            long promptTokens,
            long cachedTokens,
            long generatedTokens,
            int waiting,
            int running,
            long parked,
            long refused,
            long failed)
            implements InferenceStats {}

    private final LanguageModel model = (LanguageModel) Proxy.newProxyInstance(
            getClass().getClassLoader(),
            new Class<?>[] {LanguageModel.class},
            (_, _, _) -> new Counters(1, 2, 3, 4, 5, 6, 7, 8));

    @Test
    void eachCounterHasAMeter() {
        var registry = new SimpleMeterRegistry();
        new InferenceMetrics(model, "model", "small").bindTo(registry);
        List<String> names =
                List.of("prompt", "cached", "generated", "waiting", "running", "parked", "refused", "failed");
        for (String name : names) {
            Meter meter = registry.get("tiermem.inference." + name)
                    .tag("model", "small")
                    .meter();
            assertThat(meter.measure().iterator().next().getValue()).as(name).isEqualTo(names.indexOf(name) + 1);
            assertThat(meter.getId().getType() == Meter.Type.GAUGE).isEqualTo(name.endsWith("ing"));
        }
    }
}
