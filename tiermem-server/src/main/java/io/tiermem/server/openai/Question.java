package io.tiermem.server.openai;

import com.fasterxml.jackson.databind.JsonNode;
import io.tiermem.api.TierMemException;
import io.tiermem.inference.Request;
import io.tiermem.server.http.Refusal;
import java.util.List;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * A checked request for a completion.
 *
 * @param request has no tenant yet
 * @param model what the client calls the model; any name is accepted
 * @param user the client's name for its own user, or nothing
 */
public record Question(
        Kind kind, Request request, Optional<String> model, String user, boolean stream, boolean streamUsage) {
    /** This is OpenAI's default for {@code /v1/completions}, where a model seldom stops by itself. */
    private static final int TEXT_TOKENS = 16;

    /** Stop strings are matched in the model's own step, so many or long ones would slow the other users. */
    private static final int MOST_STOPS = 64;

    /** The limit for a stop string, and for the model's name, which each chunk repeats. */
    private static final int MOST_CHARACTERS = 1024;

    /**
     * Reads a request's body, or throws a {@link Refusal}.
     *
     * @param chatTokens limits a chat's answer if the request does not
     * @param reads says which of the body's members count
     */
    public static Question parse(Kind kind, byte[] bytes, int chatTokens, Predicate<String> reads) {
        Body body = Body.parse(bytes, reads);
        Unsupported.refuseIn(body);
        int least = kind == Kind.CHAT ? 1 : 0;
        Request request = (kind == Kind.CHAT
                        ? Request.chat(Messages.of(body.json().path("messages")))
                        : prompt(body))
                .withMaxTokens(body.count("max_completion_tokens", least)
                        .or(() -> body.count("max_tokens", least))
                        .orElse(kind == Kind.CHAT ? chatTokens : TEXT_TOKENS))
                .withStop(stops(body));
        return new Question(
                kind,
                withSampling(request, body),
                body.get("model", Question::isShortText, "a name").map(JsonNode::asText),
                body.get("user", JsonNode::isValueNode, "text")
                        .map(JsonNode::asText)
                        .orElse(""),
                body.flag("stream"),
                body.get("stream_options", JsonNode::isObject, "an object")
                        .map(options -> new Body(options).flag("include_usage"))
                        .orElse(false));
    }

    private static Request prompt(Body body) {
        JsonNode prompt = body.json().path("prompt");
        if (prompt.isArray() && prompt.size() == 1 && !prompt.get(0).isNumber()) {
            prompt = prompt.get(0); // A batch of one.
        }
        if (prompt.isTextual()) {
            return Request.text(prompt.asText());
        } else if (prompt.isArray() && prompt.valueStream().allMatch(JsonNode::isInt)) {
            return Request.tokens(
                    prompt.valueStream().mapToInt(JsonNode::intValue).toArray());
        }
        throw Body.invalid("prompt", "one text or one list of tokens; send a request for each prompt");
    }

    private static List<String> stops(Body body) {
        List<JsonNode> stops = body.get("stop").stream()
                .flatMap(stop -> stop.isArray() ? stop.valueStream() : Stream.of(stop))
                .toList();
        if (stops.size() > MOST_STOPS || !stops.stream().allMatch(Question::isShortText)) {
            throw Body.invalid(
                    "stop",
                    "a text, or a list of up to " + MOST_STOPS + ", of up to " + MOST_CHARACTERS + " characters");
        }
        return stops.stream()
                .map(JsonNode::asText)
                .filter(stop -> !stop.isEmpty())
                .toList();
    }

    private static boolean isShortText(JsonNode value) {
        return value.isTextual() && value.asText().length() <= MOST_CHARACTERS;
    }

    private static Request withSampling(Request plain, Body body) {
        // Some clients turn top-k off with -1.
        Request request = plain.withTemperature(1)
                .withTopK(Math.max(0, body.count("top_k", -1).orElse(0)));
        request = with(request, body, "temperature", Request::withTemperature);
        request = with(request, body, "top_p", Request::withTopP);
        request = with(request, body, "min_p", Request::withMinP);
        request = with(request, body, "frequency_penalty", Request::withFrequencyPenalty);
        request = with(request, body, "presence_penalty", Request::withPresencePenalty);
        request = with(request, body, "repeat_penalty", Request::withRepetitionPenalty);
        request = with(request, body, "repetition_penalty", Request::withRepetitionPenalty);
        Optional<JsonNode> seed = body.get("seed", JsonNode::isNumber, "a number");
        return seed.isPresent() ? request.withSeed(seed.get().longValue()) : request;
    }

    private static Request with(Request request, Body body, String name, BiFunction<Request, Double, Request> setter) {
        try {
            return body.number(name).map(value -> setter.apply(request, value)).orElse(request);
        } catch (TierMemException e) {
            throw Refusal.ofParameter(name, "invalid_value", String.valueOf(e.getMessage()));
        }
    }
}
