package io.tiermem.inference.internal;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.inference.FinishReason;
import io.tiermem.inference.Request;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class RequestQueueTest {
    private final RequestQueue queue = new RequestQueue(new ByteTokenizer(), () -> 16, _ -> {});

    private Job submit(String tenant) {
        return queue.submit(Request.text("hi").withTenant(tenant));
    }

    private void refused(Reason reason, Runnable call, String... words) {
        assertThatExceptionOfType(TierMemException.class)
                .isThrownBy(call::run)
                .withMessageContainingAll(words)
                .matches(e -> e.reason() == reason);
    }

    @Test
    void aHugeTextIsRefusedFromItsStart() {
        String huge = "a".repeat(1 << 20);
        refused(Reason.BAD_INPUT, () -> queue.submit(Request.text(huge)), "about 1048576 tokens", "holds 16");
        var roomy = new RequestQueue(new ByteTokenizer(), () -> 200_000, _ -> {});
        assertThat(roomy.submit(Request.text(huge.substring(0, 199_999))).promptLength())
                .isEqualTo(199_999);
        refused(Reason.BAD_INPUT, () -> roomy.submit(Request.text(huge.substring(0, 300_000))), "has 300000 tokens");
    }

    @Test
    void tenantsTakeTurns() {
        List<Job> jobs =
                Stream.of("a", "a", "a", "b", "b", "c").map(this::submit).toList();
        List<Integer> order = Stream.generate(() -> queue.start(_ -> true))
                .takeWhile(Objects::nonNull)
                .map(jobs::indexOf)
                .toList();
        assertThat(order).containsExactly(0, 3, 5, 1, 4, 2);
    }

    @Test
    void nobodyOvertakesARequestThatDoesNotFitYet() {
        queue.limitRequests(1, 4);
        Job large = submit("a");
        Job small = submit("b");
        assertThat(queue.start(job -> job.equals(small))).isNull();
        assertThat(queue.start(_ -> true)).isSameAs(large);
        assertThat(queue.start(_ -> true)).isNull();
        large.finish();
        assertThat(queue.start(_ -> true)).isSameAs(small);
    }

    @Test
    void aTenantThatFloodsTheQueueLeavesPlacesForOthers() {
        queue.limitRequests(1, 4);
        Job first = Stream.of("a", "a", "a", "a").map(this::submit).toList().getFirst();
        refused(Reason.BUSY, () -> submit("a"), "4 requests");
        List.of("b", "b", "c", "d").forEach(this::submit);
        refused(Reason.BUSY, () -> submit("e"), "8 requests");
        first.cancel();
        submit("e");
        assertThat(queue.stats().waiting()).isEqualTo(8);
        assertThat(queue.stats().refused()).isEqualTo(2);
    }

    @Test
    void badInputIsRefusedWithItsNumbers() {
        refused(Reason.BAD_INPUT, () -> queue.submit(Request.text("x".repeat(20))), "20", "16");
        refused(Reason.BAD_INPUT, () -> queue.submit(Request.text("x".repeat(16))), "16");
        refused(Reason.BAD_INPUT, () -> queue.submit(Request.text("")), "empty");
        refused(Reason.BAD_INPUT, () -> queue.submit(Request.tokens(1, 300)), "300", "257");
        refused(Reason.BAD_INPUT, () -> queue.submit(Request.tokens(-1)), "-1");
        refused(Reason.BAD_INPUT, () -> queue.limitRequests(129, 1), "128", "129");
        assertThat(queue.hasWaiting()).isFalse();
    }

    @Test
    void aRequestKnowsItsPublicTokens() {
        queue.sharePrefix(new int[] {1, 2, 3});
        assertThat(queue.submit(Request.tokens(1, 2, 9).withTenant("a")).audience())
                .isEqualTo(new Audience("a", 2));
    }

    @Test
    void aRequestThatTheEngineRejectsKeepsNoPlace() {
        var rejecting = new RequestQueue(new ByteTokenizer(), () -> 16, _ -> {
            throw new IllegalStateException("no thread");
        });
        assertThatIllegalStateException().isThrownBy(() -> rejecting.submit(Request.text("hi")));
        assertThat(rejecting.hasWaiting()).isFalse();
    }

    @Test
    void closingCancelsAllAndRefusesMore() {
        submit("a");
        Job running = queue.start(_ -> true);
        Job waiting = submit("a");
        queue.close();
        assertThat(running.wantsMore()).isFalse();
        assertThat(waiting.await().finishReason()).isEqualTo(FinishReason.CANCELLED);
        assertThatIllegalStateException().isThrownBy(() -> submit("a"));
    }
}
