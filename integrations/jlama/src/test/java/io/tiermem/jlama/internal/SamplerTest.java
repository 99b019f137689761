package io.tiermem.jlama.internal;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.tiermem.inference.Request;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class SamplerTest {
    private static final Request GREEDY = Request.tokens(0);
    private static final Request FREE = GREEDY.withTemperature(1);
    private static final double[] ODDS = {0.1, 0.4, 0.2, 0.3};

    @Test
    void eachFilterLeavesItsTokensInProportion() {
        assertShares(FREE, 0.1, 0.4, 0.2, 0.3);
        assertShares(FREE.withTemperature(0.5), 1 / 30.0, 16 / 30.0, 4 / 30.0, 9 / 30.0);
        assertShares(FREE.withTopK(2), 0, 4 / 7.0, 0, 3 / 7.0);
        assertShares(FREE.withTopK(99).withTopP(0.75), 0, 4 / 9.0, 2 / 9.0, 3 / 9.0);
        assertShares(FREE.withMinP(0.6), 0, 4 / 7.0, 0, 3 / 7.0);
        assertShares(FREE.withTopP(0), 0, 1, 0, 0);
        assertShares(FREE.withMinP(1), 0, 1, 0, 0);
    }

    @Test
    void topPSeesWhatTopKLeftAndTheTemperatureComesLast() {
        assertShares(FREE.withTopK(2).withTopP(0.55), 0, 1, 0, 0);
        assertShares(FREE.withTopP(0.65).withTemperature(100), 0, 0.5, 0, 0.5);
    }

    private static void assertShares(Request request, double... expected) {
        float[] logits = new float[ODDS.length];
        IntStream.range(0, ODDS.length).forEach(token -> logits[token] = (float) Math.log(4 * ODDS[token]));
        double[] shares = new double[ODDS.length];
        IntStream.of(answer(request, 1, 10_000, logits)).forEach(token -> shares[token] += 1e-4);
        assertThat(shares).containsExactly(expected, within(0.02));
    }

    @Test
    void penaltiesCountTheAnswerSoFar() {
        assertThat(answer(GREEDY, 0, 3, 3, 2)).containsExactly(0, 0, 0);
        assertThat(answer(GREEDY.withRepetitionPenalty(2), 0, 4, 3, 2)).containsExactly(0, 1, 0, 0);
        assertThat(answer(GREEDY.withRepetitionPenalty(2), 0, 4, -2, -3)).containsExactly(0, 1, 0, 0);
        assertThat(answer(GREEDY.withPresencePenalty(1.5), 0, 4, 3, 2)).containsExactly(0, 1, 0, 0);
        assertThat(answer(GREEDY.withFrequencyPenalty(0.6), 0, 5, 3, 2)).containsExactly(0, 0, 1, 0, 1);
    }

    @Test
    void aSeedFixesTheSamples() {
        assertThat(answer(FREE, 1, 30, 0, 0))
                .isEqualTo(answer(FREE, 1, 30, 0, 0))
                .isNotEqualTo(answer(FREE, 2, 30, 0, 0));
    }

    private static int[] answer(Request request, long seed, int count, float... logits) {
        var sampler = new Sampler(request, seed);
        return IntStream.range(0, count)
                .map(_ -> sampler.choose(logits.clone()))
                .toArray();
    }
}
