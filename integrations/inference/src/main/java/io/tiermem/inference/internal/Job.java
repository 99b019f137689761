package io.tiermem.inference.internal;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.chat.TextStream;
import io.tiermem.inference.Completion;
import io.tiermem.inference.FinishReason;
import io.tiermem.inference.Generation;
import io.tiermem.inference.Request;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * One request from its submission to its end. The user sees it as a {@link Generation}.
 *
 * <p>The engine takes it from the queue, reports what was {@link #foundInCache}, and gives it each new token through
 * {@link #accept} for as long as it {@link #wantsMore}. It then saves the keys and values, and calls {@link #finish}, so
 * that the user's next turn finds them. The queue's lock is never taken under this one.
 */
public final class Job implements Generation {
    private final RequestQueue queue;
    private final Tokenizer tokenizer;
    private final Request request;
    private final Audience audience;
    private final int promptLength;
    private final int mostTokens;
    private final long seed;
    private final long submitted = System.nanoTime();
    private final TextStream characters;
    private final AnswerText text;
    private final List<String> pieces = new ArrayList<>();

    /** The prompt and the answer so far, with room to grow. */
    private int[] tokens;

    private int length;
    private int cachedTokens;
    private @Nullable Duration timeToFirstToken;
    private @Nullable FinishReason reason;
    private @Nullable Throwable failure;
    private boolean ended;

    @SuppressWarnings("ArrayRecordComponent") // It is never compared.
    private record Result(
            String text,
            int[] tokens,
            FinishReason finishReason,
            int promptTokens,
            int cachedTokens,
            Optional<Duration> timeToFirstToken)
            implements Completion {}

    Job(RequestQueue queue, Tokenizer tokenizer, Request request, int[] prompt, Audience audience, int context) {
        this.queue = queue;
        this.tokenizer = tokenizer;
        this.request = request;
        this.audience = audience;
        tokens = prompt;
        length = prompt.length;
        promptLength = prompt.length;
        mostTokens = (int) Math.min(context, (long) promptLength + request.maxTokens());
        seed = request.seed().orElseGet(ThreadLocalRandom.current()::nextLong);
        characters = tokenizer.textStream();
        text = new AnswerText(request.stop());
        reason = length < mostTokens ? null : FinishReason.LENGTH;
    }

    public Request request() {
        return request;
    }

    public Audience audience() {
        return audience;
    }

    /** Returns the request's seed, or a random one. */
    public long seed() {
        return seed;
    }

    public int promptLength() {
        return promptLength;
    }

    /** Returns the length that the prompt and the answer may reach. */
    public int mostTokens() {
        return mostTokens;
    }

    /** Returns the length of the prompt and the answer so far. */
    public synchronized int length() {
        return length;
    }

    /** Returns a part of the prompt and the answer so far. */
    public synchronized int[] tokens(int from, int to) {
        Objects.checkFromToIndex(from, to, length);
        return Arrays.copyOfRange(tokens, from, to);
    }

    /** Reports, once, how many of the prompt's tokens need not be computed. */
    public void foundInCache(int count) {
        synchronized (this) {
            cachedTokens = count;
        }
        queue.countCached(count);
    }

    /** Returns false once the answer is complete or cancelled. */
    public synchronized boolean wantsMore() {
        return reason == null && !ended;
    }

    /** Takes the token that the model chose, and returns whether the answer goes on. */
    public boolean accept(int token) {
        boolean added = append(token);
        if (added) {
            queue.countGenerated();
        }
        return wantsMore();
    }

    private synchronized boolean append(int token) {
        if (!wantsMore()) {
            return false;
        } else if (timeToFirstToken == null) {
            timeToFirstToken = Duration.ofNanos(System.nanoTime() - submitted);
        }
        if (tokenizer.endsAnswer(token)) {
            reason = FinishReason.STOP;
            return false;
        } else if (length == tokens.length) {
            tokens = Arrays.copyOf(tokens, 2 * length);
        }
        tokens[length++] = token;
        publish(text.add(characters.add(token)));
        if (text.stopped()) {
            reason = FinishReason.STOP;
        } else if (length == mostTokens) {
            reason = FinishReason.LENGTH;
        }
        return true;
    }

    private void publish(String piece) {
        if (!piece.isEmpty()) {
            pieces.add(piece);
        }
        notifyAll();
    }

    /** Ends the request. One that still wants more counts as cancelled. Ending twice does nothing. */
    public void finish() {
        end(null);
    }

    /** Ends the request with a failure, which its reader gets after the text so far. */
    public void fail(Throwable cause) {
        end(cause);
    }

    private void end(@Nullable Throwable cause) {
        if (queue.remove(this, cause != null)) {
            synchronized (this) {
                failure = cause;
                reason = Objects.requireNonNullElse(reason, FinishReason.CANCELLED);
                ended = true;
                publish(text.add(characters.finish()) + text.finish());
            }
        }
    }

    @Override
    public void cancel() {
        synchronized (this) {
            reason = Objects.requireNonNullElse(reason, FinishReason.CANCELLED);
        }
        if (queue.withdraw(this)) {
            finish();
        }
    }

    @Override
    public void close() {
        cancel();
    }

    @Override
    public Iterator<String> iterator() {
        return new Iterator<>() {
            private int next;

            @Override
            public boolean hasNext() {
                return awaitPiece(next) != null;
            }

            @Override
            public String next() {
                String piece = awaitPiece(next);
                if (piece == null) {
                    throw new NoSuchElementException("The answer has ended");
                }
                next++;
                return piece;
            }
        };
    }

    @Override
    public Completion await() {
        var _ = awaitPiece(Integer.MAX_VALUE);
        synchronized (this) {
            return new Result(
                    String.join("", pieces),
                    tokens(promptLength, length),
                    Objects.requireNonNull(reason),
                    promptLength,
                    cachedTokens,
                    Optional.ofNullable(timeToFirstToken));
        }
    }

    /** Waits for a piece of the text, and returns null if the answer ends without it. */
    private @Nullable String awaitPiece(int index) {
        return await(() -> index < pieces.size()) ? piece(index) : null;
    }

    private synchronized String piece(int index) {
        return pieces.get(index);
    }

    /** Waits for the token at a position, and returns whether it came. It throws as {@link #await()} does. */
    public boolean awaitToken(int position) {
        return await(() -> position < length);
    }

    /** Waits until something is there or the request has ended, and returns whether it is there. */
    private boolean await(BooleanSupplier there) {
        try {
            synchronized (this) {
                // A reader that lags behind never waits, and so would never notice.
                if (!ended && Thread.interrupted()) {
                    throw new InterruptedException();
                }
                while (!there.getAsBoolean() && !ended) {
                    wait();
                }
                if (!there.getAsBoolean() && failure != null) {
                    Reason why = failure instanceof TierMemException known ? known.reason() : Reason.IO;
                    String message = failure instanceof TierMemException ? failure.getMessage() : null;
                    throw new TierMemException(
                            why, Objects.requireNonNullElse(message, "The model failed: " + failure), failure);
                }
                return there.getAsBoolean();
            }
        } catch (InterruptedException e) {
            cancel();
            Thread.currentThread().interrupt();
            throw new TierMemException(Reason.CANCELLED, "The thread was interrupted while it waited for an answer", e);
        }
    }
}
