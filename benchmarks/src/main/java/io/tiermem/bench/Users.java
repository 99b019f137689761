package io.tiermem.bench;

import io.tiermem.llama.internal.generated.GeneratedGguf;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;

/**
 * Eight users with one request each. Every user has a stretch of tokens of their own, and so a routing of their own. It
 * starts with another request, which warms the server up and shares no token with the timed one.
 */
record Users(int promptTokens, int answerTokens) {
    static final int COUNT = 8;
    static final int MOST_ANSWER_TOKENS = 128;

    /** The context that holds any user's request. */
    static final int CONTEXT = 256;

    private static final int STRETCH = (RoutedModel.WIDTH - GeneratedGguf.FIRST_WORD) / COUNT;
    private static final int WARM_UP_ANSWER_TOKENS = 4;

    /**
     * One round of requests.
     *
     * @param seconds from sending the first to the end of the last answer
     * @param firstTokenSeconds the median wait for a first token, from the start of the round
     */
    record Round(List<Answer> answers, double seconds, double firstTokenSeconds) {
        static Round of(List<Answer> answers, long start) {
            double[] waits = answers.stream()
                    .mapToDouble(answer -> (answer.firstToken() - start) / 1e9)
                    .toArray();
            return new Round(answers, (System.nanoTime() - start) / 1e9, Report.median(waits));
        }

        double tokensPerSecond() {
            return answers.stream().mapToInt(answer -> answer.tokens().size()).sum() / seconds;
        }

        void put(Report report, String prefix) {
            Bench.say("%-24s %6.1f s, %5.1f tokens a second".formatted(prefix, seconds, tokensPerSecond()));
            report.put(prefix + "_seconds", seconds);
            report.put(prefix + "_tokens_per_second", tokensPerSecond());
            report.put(prefix + "_first_token_seconds", firstTokenSeconds);
        }
    }

    private List<Integer> warmUpPrompt(int user) {
        return Answer.count(GeneratedGguf.FIRST_WORD + user * STRETCH, promptTokens);
    }

    private List<Integer> prompt(int user) {
        return Answer.count(warmUpPrompt(user).getLast() + WARM_UP_ANSWER_TOKENS + 1, promptTokens);
    }

    /** Returns the timed answers of a counting model, one user's after another's. */
    int[] countedAnswers() {
        return IntStream.range(0, COUNT)
                .flatMap(user -> IntStream.rangeClosed(1, answerTokens)
                        .map(i -> prompt(user).getLast() + i))
                .toArray();
    }

    void requireCounted(Round round) {
        IntStream.range(0, COUNT).forEach(user -> round.answers.get(user).requireCountsOnFrom(prompt(user)));
    }

    Round warmUp(Server server) throws IOException, InterruptedException {
        long start = System.nanoTime();
        return Round.of(atOnce(COUNT, user -> server.ask(warmUpPrompt(user), WARM_UP_ANSWER_TOKENS)), start);
    }

    Round together(Server server) throws IOException, InterruptedException {
        long start = System.nanoTime();
        return Round.of(atOnce(COUNT, user -> server.ask(prompt(user), answerTokens)), start);
    }

    Round oneAfterAnother(Server server) throws IOException, InterruptedException {
        long start = System.nanoTime();
        List<Answer> answers = new ArrayList<>();
        for (int user = 0; user < COUNT; user++) {
            answers.add(server.ask(prompt(user), answerTokens));
        }
        return Round.of(answers, start);
    }

    /** What one of several clients does. */
    interface Client<T> {
        T run(int number) throws IOException, InterruptedException;
    }

    /** Runs each client on a thread of its own, and returns their results in order. */
    static <T> List<T> atOnce(int count, Client<T> client) throws IOException, InterruptedException {
        List<Callable<T>> tasks = IntStream.range(0, count)
                .<Callable<T>>mapToObj(number -> () -> client.run(number))
                .toList();
        List<T> results = new ArrayList<>();
        try (var threads = Executors.newVirtualThreadPerTaskExecutor()) {
            for (Future<T> result : threads.invokeAll(tasks)) {
                results.add(result.get());
            }
        } catch (ExecutionException e) {
            throw new IOException(e.getMessage(), e);
        }
        return results;
    }
}
