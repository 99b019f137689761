package io.tiermem.inference.internal;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.inference.InferenceStats;
import io.tiermem.inference.Request;
import java.time.LocalDate;
import java.time.ZoneId;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.IntSupplier;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * One model's requests: it checks them, lets tenants take turns, and counts. The methods that it shares with {@link
 * io.tiermem.inference.LanguageModel} are documented there. Any thread may use it.
 */
public final class RequestQueue {
    /** No more than this many may be allowed to run at once. */
    public static final int MOST_RUNNING = 128;

    private final Tokenizer tokenizer;
    private final IntSupplier contextLength;
    private final Consumer<Job> onQueued;
    private final PublicPrefixes prefixes;

    /** Each tenant's waiting requests. The first tenant's turn is next. */
    private final SequencedMap<String, Deque<Job>> waiting = new LinkedHashMap<>();

    private final Set<Job> running = new HashSet<>();

    /** The requests that have not ended, wherever they are. */
    private final Set<Job> open = new HashSet<>();

    private int mostRunning = 8;
    private int mostWaiting = 128;
    private int waitingCount;
    private long promptTokens;
    private long cachedTokens;
    private long generatedTokens;
    private long parked;
    private long refused;
    private long failed;
    private boolean closed;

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

    /** @param onQueued wakes the engine. It runs on the submitting thread, without a lock */
    public RequestQueue(Tokenizer tokenizer, IntSupplier contextLength, Consumer<Job> onQueued) {
        this.tokenizer = tokenizer;
        this.contextLength = contextLength;
        this.onQueued = onQueued;
        prefixes = new PublicPrefixes(tokenizer, () -> LocalDate.now(ZoneId.systemDefault()));
    }

    public Job submit(Request request) {
        requirePlace(request.group()); // A request that will be refused is not worth encoding.
        int context = contextLength.getAsInt();
        LongTexts.tokensIfTooMany(request, tokenizer, context).ifPresent(tokens -> {
            throw tooLong("about " + tokens, context);
        });
        int[] prompt = request.promptMessages()
                .map(tokenizer::encodeChat)
                .or(() -> request.promptText().map(tokenizer::encodeText))
                .or(request::promptTokens)
                .orElseThrow();
        check(prompt, context);
        var job = new Job(
                this, tokenizer, request, prompt, new Audience(request.tenant(), prefixes.lengthIn(prompt)), context);
        enqueue(job);
        try {
            onQueued.accept(job);
        } catch (RuntimeException | Error e) {
            job.cancel(); // Nobody would read it, or free its place.
            throw e;
        }
        return job;
    }

    private void check(int[] prompt, int context) {
        if (prompt.length == 0) {
            throw badInput("The prompt is empty; give at least one token");
        } else if (prompt.length >= context) {
            throw tooLong(Integer.toString(prompt.length), context);
        }
        int size = tokenizer.size();
        for (int token : prompt) {
            if (token < 0 || token >= size) {
                throw badInput("Token " + token + " is outside the vocabulary of " + size
                        + "; encode the text with this model");
            }
        }
    }

    private synchronized void requirePlace(String group) {
        if (closed) {
            throw new IllegalStateException("The model is closed");
        }
        Deque<Job> own = waiting.get(group);
        if ((own == null ? 0 : own.size()) >= 2L * mostWaiting - waitingCount) {
            refused++;
            throw new TierMemException(
                    Reason.BUSY, "The queue is full, with " + waitingCount + " requests waiting; try again later");
        }
    }

    private synchronized void enqueue(Job job) {
        requirePlace(job.request().group());
        waiting.computeIfAbsent(job.request().group(), _ -> new ArrayDeque<>()).add(job);
        waitingCount++;
        open.add(job);
    }

    /**
     * Starts the request whose turn it is, and returns it. Returns null if there is none, if enough are running, or if
     * the engine has no room for it yet; no other then overtakes it.
     *
     * @param fits runs under the queue's lock, so it must be quick and may not end a request
     */
    public synchronized @Nullable Job start(Predicate<Job> fits) {
        if (waiting.isEmpty() || running.size() >= mostRunning) {
            return null;
        }
        Map.Entry<String, Deque<Job>> first = waiting.firstEntry();
        Job job = first.getValue().getFirst();
        if (!fits.test(job)) {
            return null;
        }
        waiting.putLast(first.getKey(), first.getValue());
        var _ = withdraw(job);
        running.add(job);
        promptTokens += job.promptLength();
        return job;
    }

    /** Takes a request out of the queue, and returns whether it was waiting. */
    synchronized boolean withdraw(Job job) {
        Deque<Job> own = waiting.get(job.request().group());
        if (own == null || !own.remove(job)) {
            return false;
        } else if (own.isEmpty()) {
            waiting.remove(job.request().group());
        }
        waitingCount--;
        return true;
    }

    /** Forgets a request that is ending, and returns false if it has ended before. */
    synchronized boolean remove(Job job, boolean failure) {
        var _ = withdraw(job);
        failed += running.remove(job) && failure ? 1 : 0;
        return open.remove(job);
    }

    synchronized void countCached(int tokens) {
        cachedTokens += tokens;
    }

    synchronized void countGenerated() {
        generatedTokens++;
    }

    /** Counts tokens of a call that does not go through the queue. */
    public synchronized void countUnqueued(int prompt, int cached, int generated) {
        promptTokens += prompt;
        cachedTokens += cached;
        generatedTokens += generated;
    }

    /** Returns who may read the cached state of a tenant's prompt. */
    public Audience audience(String tenant, int[] prompt) {
        return new Audience(tenant, prefixes.lengthIn(prompt));
    }

    public synchronized void countParked() {
        parked++;
    }

    public synchronized boolean hasWaiting() {
        return waitingCount > 0;
    }

    public synchronized int mostRunning() {
        return mostRunning;
    }

    public synchronized void limitRequests(int running, int waiting) {
        if (running < 1 || running > MOST_RUNNING || waiting < 1) {
            throw badInput("From 1 to " + MOST_RUNNING + " requests may run and at least 1 may wait, not " + running
                    + " and " + waiting);
        }
        mostRunning = running;
        mostWaiting = waiting;
    }

    public void sharePrefix(List<Map<String, String>> messages) {
        prefixes.add(messages);
    }

    public void sharePrefix(int[] tokens) {
        int[] copy = tokens.clone();
        prefixes.add(() -> copy);
    }

    public synchronized InferenceStats stats() {
        return new Counters(
                promptTokens, cachedTokens, generatedTokens, waitingCount, running.size(), parked, refused, failed);
    }

    /** Refuses new requests and cancels the others. The engine still has to finish those that are running. */
    public void close() {
        List<Job> jobs;
        synchronized (this) {
            closed = true;
            jobs = List.copyOf(open);
        }
        jobs.forEach(Job::cancel);
    }

    private static TierMemException tooLong(String tokens, int context) {
        return badInput("The prompt has " + tokens + " tokens, and the context holds " + context
                + " with the answer; shorten the prompt");
    }

    private static TierMemException badInput(String message) {
        return new TierMemException(Reason.BAD_INPUT, message);
    }
}
