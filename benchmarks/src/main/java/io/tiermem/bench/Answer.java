package io.tiermem.bench;

import static java.util.stream.Collectors.toMap;

import com.fasterxml.jackson.databind.JsonNode;
import io.tiermem.llama.internal.generated.GeneratedGguf;
import java.io.BufferedReader;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * What a server streamed from a generated model, whose words tell its tokens.
 *
 * @param firstToken when the first token came, by {@link System#nanoTime}
 * @param cached how many of the prompt's tokens the server says that it found
 */
record Answer(List<Integer> tokens, long firstToken, int cached) {
    private static final Map<String, Integer> TOKENS = IntStream.range(GeneratedGguf.FIRST_WORD, 32_000)
            .boxed()
            .collect(toMap(GeneratedGguf::word, token -> token));

    /** Reads OpenAI's events to their end, and throws unless they hold a whole answer of this length. */
    static Answer read(BufferedReader events, int length) throws IOException {
        Answer answer = read(events, Integer.MAX_VALUE, length);
        if (answer.tokens.size() != length) {
            throw new IOException("an answer had " + answer.tokens.size() + " tokens instead of " + length);
        }
        return answer;
    }

    /** Reads no further than the first tokens of an answer. */
    static Answer readStart(BufferedReader events, int tokens) throws IOException {
        return read(events, tokens, tokens);
    }

    private static Answer read(BufferedReader events, int enough, int expected) throws IOException {
        List<Integer> tokens = new ArrayList<>();
        long firstToken = 0;
        int cached = 0;
        while (tokens.size() < enough) {
            String line = events.readLine();
            if (line == null) {
                throw new IOException("an answer broke off after " + tokens.size() + " of " + expected + " tokens");
            }
            if (!line.startsWith("data:")) {
                continue;
            }
            String data = line.substring("data:".length()).strip();
            if (data.equals("[DONE]")) {
                break;
            }
            long now = System.nanoTime();
            JsonNode event = Report.JSON.readTree(data);
            if (event.has("error")) {
                throw new IOException("an answer ended with " + event.get("error"));
            }
            cached = event.at("/usage/prompt_tokens_details/cached_tokens").asInt(cached);
            for (String word : event.at("/choices/0/text").asText().split(" ", -1)) {
                if (!word.isEmpty()) {
                    firstToken = tokens.isEmpty() ? now : firstToken;
                    tokens.add(token(word));
                }
            }
        }
        return new Answer(tokens, firstToken, cached);
    }

    private static int token(String word) throws IOException {
        Integer token = TOKENS.get(word);
        if (token == null) {
            throw new IOException("an answer had '" + word + "', which is no word of the model");
        }
        return token;
    }

    /** Throws unless it continues the prompt as a model from {@link RoutedModel#writeCounting} must. */
    void requireCountsOnFrom(List<Integer> prompt) {
        if (!tokens.equals(count(prompt.getLast() + 1, tokens.size()))) {
            throw new IllegalStateException("after token " + prompt.getLast() + " a server left the script: " + tokens);
        }
    }

    static List<Integer> count(int from, int length) {
        return IntStream.range(from, from + length).boxed().toList();
    }
}
