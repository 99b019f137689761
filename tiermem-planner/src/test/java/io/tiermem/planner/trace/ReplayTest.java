package io.tiermem.planner.trace;

import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.planner.trace.Replay.Eviction;
import io.tiermem.planner.trace.Workloads.Kind;
import io.tiermem.trace.Request;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

class ReplayTest {
    private static List<Request> trace(String... chains) {
        return Stream.of(chains)
                .map(chain -> Request.of(chain.chars().asLongStream().boxed().toList()))
                .toList();
    }

    private static double gainOverLru(List<Request> trace, int capacity) {
        return Replay.run(trace, capacity, Eviction.DEFAULT).hitRate()
                - Replay.run(trace, capacity, Eviction.LRU).hitRate();
    }

    @ParameterizedTest
    @EnumSource
    void countsTheLeadingRunBeforeAnyInsert(Eviction eviction) {
        Replay.Result result = Replay.run(trace("aab", "", "axb", "aab"), 10, eviction);
        assertThat(result.hits()).containsExactly(0, 0, 1, 3);
        assertThat(result.hitRate()).isEqualTo(4 / 9.0);
        assertThat(Replay.run(trace(""), 1, eviction).hitRate()).isZero();
    }

    @ParameterizedTest
    @EnumSource
    void keepsTheStartOfARequestLongerThanTheCache(Eviction eviction) {
        assertThat(Replay.run(trace("abcde", "abcde"), 2, eviction).hits()).containsExactly(0, 2);
    }

    @Test
    void theOptimumDeclinesBlocksThatReturnLast() {
        assertThat(Replay.run(trace("ab", "cd", "ef", "ab", "cd"), 3, Eviction.OPTIMAL)
                        .hits())
                .containsExactly(0, 0, 0, 2, 1);
    }

    @ParameterizedTest
    @CsvSource({"CHAT, 300", "LONG_REQUESTS, 500", "UNCHAINED, 3", "UNCHAINED, 200"})
    void lruMatchesAPlainList(Kind kind, int capacity) {
        List<Request> trace = Workloads.generate(kind, 10_000, 1);
        var cached = new LinkedHashSet<Long>();
        List<Integer> hits = new ArrayList<>();
        for (Request request : trace) {
            hits.add((int) request.ids().stream().takeWhile(cached::contains).count());
            request.ids().reversed().forEach(cached::addLast);
            while (cached.size() > capacity) {
                cached.removeFirst();
            }
        }
        assertThat(Replay.run(trace, capacity, Eviction.LRU).hits()).isEqualTo(hits);
    }

    @ParameterizedTest
    @EnumSource(names = "SCAN_RETURNS", mode = EnumSource.Mode.EXCLUDE)
    void theDefaultStaysCloseToLru(Kind kind) {
        for (int blocks : new int[] {300, 3000, 12_000}) {
            List<Request> trace = Workloads.generate(kind, blocks, blocks);
            for (int capacity : new int[] {1, 40, 150, 1000, 20_000}) {
                assertThat(gainOverLru(trace, capacity))
                        .as("%d blocks on a capacity of %d", blocks, capacity)
                        .isGreaterThanOrEqualTo(-0.005);
            }
        }
    }

    /** With a lead the guard risks more than its allowance, and this workload is made to collect. */
    @Test
    void aTraceThatEndsOnWhatWasDroppedCostsLittle() {
        List<Request> trace = Workloads.generate(Kind.SCAN_RETURNS, 10_000, 10_062);
        assertThat(gainOverLru(trace, 1000)).isGreaterThan(-0.025);
    }

    @ParameterizedTest
    @CsvSource({"CHAT, 400", "HOT_AND_SCAN, 400", "ZIPF, 400"})
    void theDefaultBeatsLruWhereReuseCanBeLearned(Kind kind, int capacity) {
        assertThat(gainOverLru(Workloads.generate(kind, 40_000, 1), capacity)).isGreaterThan(0.01);
    }
}
