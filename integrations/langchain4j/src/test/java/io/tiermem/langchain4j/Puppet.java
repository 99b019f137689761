package io.tiermem.langchain4j;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.tiermem.api.KvCache;
import io.tiermem.chat.TextStream;
import io.tiermem.inference.Generation;
import io.tiermem.inference.InferenceStats;
import io.tiermem.inference.LanguageModel;
import io.tiermem.inference.Request;
import io.tiermem.inference.internal.Job;
import io.tiermem.inference.internal.RequestQueue;
import io.tiermem.inference.internal.Tokenizer;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Semaphore;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** A model with the real queue, whose engine is the test. Its tokens are bytes. */
final class Puppet implements LanguageModel, Tokenizer {
    static final int CONTEXT = 100;
    private static final int END = 256;

    private final Semaphore queued = new Semaphore(0);
    private final RequestQueue queue = new RequestQueue(this, () -> CONTEXT, _ -> queued.release());

    /** Waits for a request, and starts it. */
    Job next() {
        while (true) {
            Job job = queue.start(_ -> true);
            if (job != null) {
                return job;
            }
            try {
                queued.acquire();
            } catch (InterruptedException e) {
                throw new AssertionError("No request came", e);
            }
        }
    }

    Job say(Job job, String text) {
        IntStream.of(encodeText(text)).forEach(job::accept);
        return job;
    }

    /** Gives the next request a whole answer. */
    Job answer(String text) {
        return end(say(next(), text));
    }

    Job end(Job job) {
        job.accept(END);
        job.finish();
        return job;
    }

    @Override
    public int[] encodeChat(List<Map<String, String>> messages) {
        return encodeText(
                messages.stream().map(message -> message.get("content")).collect(Collectors.joining()));
    }

    @Override
    public int[] encodeText(String text) {
        byte[] bytes = text.getBytes(UTF_8);
        return IntStream.range(0, bytes.length).map(i -> bytes[i] & 0xff).toArray();
    }

    @Override
    public TextStream textStream() {
        return new TextStream(token -> new byte[] {(byte) token}, false);
    }

    @Override
    public boolean endsAnswer(int token) {
        return token == END;
    }

    @Override
    public int size() {
        return END + 1;
    }

    @Override
    public Generation submit(Request request) {
        return queue.submit(request);
    }

    @Override
    public int contextLength() {
        return CONTEXT;
    }

    @Override
    public void sharePrefix(List<Map<String, String>> messages) {
        queue.sharePrefix(messages);
    }

    @Override
    public void sharePrefix(int[] tokens) {
        queue.sharePrefix(tokens);
    }

    @Override
    public void limitRequests(int running, int waiting) {
        queue.limitRequests(running, waiting);
    }

    @Override
    public InferenceStats stats() {
        return queue.stats();
    }

    @Override
    public Optional<KvCache> kvCache() {
        return Optional.empty();
    }

    @Override
    public void close() {
        queue.close();
    }
}
