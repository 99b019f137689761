package io.tiermem.planner;

import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.api.Stats;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;

class TimelineTest {
    private static final long SECOND = 1_000_000_000;

    private final Timeline timeline = new Timeline();

    private static Stats stalled(long seconds) {
        return (Stats) Proxy.newProxyInstance(
                Stats.class.getClassLoader(), new Class<?>[] {Stats.class}, (_, _, _) -> Duration.ofSeconds(seconds));
    }

    @Test
    void aStallIsSpreadBackOverTheSamplesThatItSpans() {
        for (int i = 0; i < 5; i++) {
            timeline.add((100 + 2 * i) * SECOND, stalled(i < 3 ? 7 : 10));
        }
        assertThat(timeline.seconds()).containsExactly(0.0, 2.0, 4.0, 6.0, 8.0);
        assertThat(timeline.stalledSeconds()).containsExactly(0.0, 0.0, 1.0, 3.0, 3.0);
    }

    @Test
    void aLongRunIsThinnedEvenlyAndKeepsItsEnds() {
        int last = 20 * Timeline.MOST_SAMPLES;
        for (int i = 0; i <= last; i++) {
            timeline.add(i * SECOND, stalled(i / 2));
        }
        List<Double> seconds = timeline.seconds();
        assertThat(seconds)
                .hasSizeBetween(Timeline.MOST_SAMPLES / 4, Timeline.MOST_SAMPLES)
                .startsWith(0.0)
                .endsWith((double) last);
        assertThat(seconds.get(seconds.size() / 2)).isBetween(0.3 * last, 0.7 * last);
        assertThat(timeline.stalledSeconds().getLast()).isEqualTo(last / 2.0);
    }
}
