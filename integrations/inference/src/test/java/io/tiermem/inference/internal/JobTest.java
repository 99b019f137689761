package io.tiermem.inference.internal;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.inference.Completion;
import io.tiermem.inference.FinishReason;
import io.tiermem.inference.Request;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

class JobTest {
    private static final int CONTEXT = 32;
    private static final Request PROMPT = Request.text("abc");

    private final RequestQueue queue = new RequestQueue(new ByteTokenizer(), () -> CONTEXT, _ -> {});

    private Job running(Request request) {
        Job job = queue.submit(request);
        assertThat(queue.start(_ -> true)).isSameAs(job);
        return job;
    }

    private static void feed(Job job, String text) {
        for (int token : ByteTokenizer.bytes(text)) {
            job.accept(token);
        }
    }

    @Test
    void wholeCharactersStreamToAnotherThreadAndThenTheUsage() {
        Job job = running(PROMPT);
        var read = CompletableFuture.supplyAsync(() -> String.join("|", job));
        job.foundInCache(2);
        feed(job, "é😀!");
        assertThat(job.accept(ByteTokenizer.END)).isFalse();
        job.finish();
        assertThat(read.join()).isEqualTo("é|😀|!");
        Completion answer = job.await();
        assertThat(answer.text()).isEqualTo("é😀!");
        assertThat(answer.tokens()).isEqualTo(ByteTokenizer.bytes("é😀!"));
        assertThat(answer.finishReason()).isEqualTo(FinishReason.STOP);
        assertThat(answer.promptTokens()).isEqualTo(3);
        assertThat(answer.cachedTokens()).isEqualTo(2);
        assertThat(answer.timeToFirstToken()).isPresent();
        assertThat(queue.stats().promptTokens()).isEqualTo(3);
        assertThat(queue.stats().cachedTokens()).isEqualTo(2);
        assertThat(queue.stats().generatedTokens()).isEqualTo(7);
        assertThat(queue.stats().running()).isZero();
    }

    private Completion answer(Request request, String text) {
        Job job = running(request);
        feed(job, text);
        assertThat(job.wantsMore()).isFalse();
        job.finish();
        return job.await();
    }

    @Test
    void aStopStringEndsTheTextButNotTheTokens() {
        Completion answer = answer(PROMPT.withStop(List.of("<>")).withMaxTokens(3), "x<>y");
        assertThat(answer.text()).isEqualTo("x");
        assertThat(answer.tokens()).hasSize(3);
        assertThat(answer.finishReason()).isEqualTo(FinishReason.STOP);
    }

    @Test
    void theLimitReleasesWhatWasHeldBack() {
        Completion answer = answer(PROMPT.withStop(List.of("<>")).withMaxTokens(2), "x<>");
        assertThat(answer.text()).isEqualTo("x<");
        assertThat(answer.finishReason()).isEqualTo(FinishReason.LENGTH);
        assertThat(answer(PROMPT.withMaxTokens(2), "xé").text()).isEqualTo("x\uFFFD");
        assertThat(answer(PROMPT.withMaxTokens(0), "x").finishReason()).isEqualTo(FinishReason.LENGTH);
        assertThat(answer(PROMPT, "x".repeat(CONTEXT)).tokens()).hasSize(CONTEXT - 3);
    }

    @Test
    void aCancelledAnswerEndsOnlyWhenTheEngineHasSavedIt() {
        Job job = running(PROMPT);
        feed(job, "x");
        job.cancel();
        assertThat(job.accept('y')).isFalse();
        assertThat(queue.stats().running()).isEqualTo(1);
        job.finish();
        job.fail(new IllegalStateException("too late"));
        assertThat(job.await().text()).isEqualTo("x");
        assertThat(job.await().finishReason()).isEqualTo(FinishReason.CANCELLED);
        assertThat(queue.stats().failed()).isZero();
    }

    @Test
    void aWaitingRequestEndsAtOnce() {
        Job job = queue.submit(PROMPT);
        job.close();
        assertThat(job.await().finishReason()).isEqualTo(FinishReason.CANCELLED);
        assertThat(job.await().timeToFirstToken()).isEmpty();
        assertThat(queue.start(_ -> true)).isNull();
    }

    @Test
    void aFailureComesAfterTheTextSoFar() {
        Job job = running(PROMPT);
        feed(job, "x");
        job.fail(new TierMemException(Reason.FILE_CHANGED, "The file changed"));
        Iterator<String> pieces = job.iterator();
        assertThat(pieces.next()).isEqualTo("x");
        assertThatExceptionOfType(TierMemException.class)
                .isThrownBy(pieces::hasNext)
                .withMessage("The file changed")
                .matches(e -> e.reason() == Reason.FILE_CHANGED);
        assertThatExceptionOfType(TierMemException.class).isThrownBy(job::await);
        assertThat(queue.stats().failed()).isEqualTo(1);
    }

    @Test
    void anInterruptCancelsEvenIfTheReaderLagsBehind() {
        Job job = running(PROMPT);
        feed(job, "xyz");
        Thread.currentThread().interrupt();
        try {
            assertThatExceptionOfType(TierMemException.class)
                    .isThrownBy(job.iterator()::next)
                    .matches(e -> e.reason() == Reason.CANCELLED);
        } finally {
            assertThat(Thread.interrupted()).isTrue();
        }
        assertThat(job.wantsMore()).isFalse();
    }
}
