package io.tiermem.server;

import io.tiermem.api.TierMemException;
import io.tiermem.inference.Completion;
import io.tiermem.inference.FinishReason;
import io.tiermem.inference.Generation;
import io.tiermem.inference.Request;
import io.tiermem.server.http.Exchange;
import io.tiermem.server.http.Refusal;
import io.tiermem.server.openai.Kind;
import io.tiermem.server.openai.Question;
import io.tiermem.server.openai.Reply;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Takes one question to the model, and its answer to the client. */
record Answering(Exchange exchange, Question question, Served served, CompletableFuture<Metrics> metrics) {
    private static final Logger LOG = LoggerFactory.getLogger(Answering.class);

    /** The model refuses a prompt that fills its context with these words, and both numbers. */
    private static final String TOO_LONG = "The prompt has (about )?\\d+ tokens, and the context holds \\d+.*";

    void run(Caller caller) {
        var reply = new Reply(question, served.name());
        long submitted = System.nanoTime();
        try (Generation generation = submit(caller.sign(question.request(), question.user()))) {
            exchange.forgetBody();
            var _ = exchange.cancelled().thenRun(generation::cancel);
            if (question.stream()) {
                generation.forEach(text -> exchange.event(reply.chunk(text)));
            }
            Completion completion = generation.await();
            Duration elapsed = Duration.ofNanos(System.nanoTime() - submitted);
            var _ = metrics.thenAccept(meters -> meters.record(completion, elapsed));
            finish(reply, completion);
        } catch (TierMemException e) {
            LOG.warn("A request failed: {}", e.getMessage());
            throw failure(e);
        }
    }

    private Generation submit(Request request) {
        try {
            return served.model().submit(request);
        } catch (TierMemException e) {
            String message = String.valueOf(e.getMessage());
            throw message.matches(TOO_LONG)
                    ? Refusal.ofParameter(
                            question.kind() == Kind.CHAT ? "messages" : "prompt", "context_length_exceeded", message)
                    : failure(e);
        }
    }

    private void finish(Reply reply, Completion completion) {
        if (completion.finishReason() == FinishReason.CANCELLED) {
            throw Refusal.stopping(); // Otherwise the client has left, and reads nothing.
        } else if (!question.stream()) {
            exchange.sendJson(reply.whole(completion));
            return;
        }
        exchange.event(reply.lastChunk(completion));
        if (question.streamUsage()) {
            exchange.event(reply.usageChunk(completion));
        }
        exchange.event("[DONE]");
        exchange.endEvents();
    }

    /** Clients send a request again after 429 and from 500 up, which is no use for one that can never fit. */
    private static Refusal failure(TierMemException e) {
        String message = String.valueOf(e.getMessage());
        return switch (e.reason()) {
            case BAD_INPUT -> new Refusal(400, null, message);
            case NO_CAPACITY -> new Refusal(400, "insufficient_memory", message);
            case BUSY -> new Refusal(429, "queue_full", message);
            case TIMEOUT, CANCELLED -> new Refusal(503, null, message);
            default -> new Refusal(500, null, message);
        };
    }
}
