package io.tiermem.server.openai;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.tiermem.server.http.Refusal;
import java.io.IOException;
import java.util.Optional;
import java.util.function.Predicate;

/** A request's JSON object, with members of checked types. One that is null counts as left out. */
record Body(JsonNode json) {
    private static final ObjectMapper JSON = new ObjectMapper().enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS);

    static Body parse(byte[] bytes, Predicate<String> reads) {
        JsonNode json = parseAny(bytes);
        if (!json.isObject()) {
            throw new Refusal(400, "invalid_json", "The body must be a JSON object");
        }
        json.properties().removeIf(member -> !reads.test(member.getKey()));
        return new Body(json);
    }

    static JsonNode parseAny(byte[] bytes) {
        try {
            return JSON.readTree(bytes);
        } catch (IOException e) {
            String why = e instanceof JsonProcessingException json ? json.getOriginalMessage() : e.getMessage();
            throw new Refusal(400, "invalid_json", "The text is not valid JSON: " + why);
        }
    }

    Optional<JsonNode> get(String name) {
        return Optional.ofNullable(json.get(name)).filter(value -> !value.isNull());
    }

    Optional<JsonNode> get(String name, Predicate<JsonNode> valid, String expected) {
        Optional<JsonNode> value = get(name);
        if (value.isPresent() && !valid.test(value.get())) {
            throw invalid(name, expected);
        }
        return value;
    }

    Optional<Double> number(String name) {
        return get(name, JsonNode::isNumber, "a number").map(JsonNode::doubleValue);
    }

    /** A count beyond the range of an int is as good as the largest. */
    Optional<Integer> count(String name, int least) {
        return get(
                        name,
                        value -> value.canConvertToExactIntegral() && value.doubleValue() >= least,
                        "a whole number from " + least + " up")
                .map(value -> (int) value.doubleValue());
    }

    boolean flag(String name) {
        return get(name, JsonNode::isBoolean, "true or false")
                .map(JsonNode::booleanValue)
                .orElse(false);
    }

    static Refusal invalid(String name, String expected) {
        return Refusal.ofParameter(name, "invalid_value", "'" + name + "' must be " + expected);
    }
}
