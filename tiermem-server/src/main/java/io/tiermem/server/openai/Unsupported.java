package io.tiermem.server.openai;

import com.fasterxml.jackson.databind.JsonNode;
import io.tiermem.server.http.Refusal;
import java.util.List;
import java.util.function.Predicate;

/** The members that ask for what the server cannot do. Many clients send them all, with values that ask for nothing. */
final class Unsupported {
    private static final String LEAVE_OUT = "leave it out";

    private record Rule(Predicate<JsonNode> neutral, String remedy, List<String> names) {}

    private static final List<Rule> RULES = List.of(
            new Rule(value -> value.doubleValue() == 1, "send a request for each choice", List.of("n", "best_of")),
            new Rule(value -> value.asText().matches("none|auto"), LEAVE_OUT, List.of("tool_choice", "function_call")),
            new Rule(
                    value -> isOff(value) || value.path("type").asText().equals("text"),
                    "ask for the format in the prompt",
                    List.of("response_format")),
            new Rule(value -> value.toString().equals("[\"text\"]"), "ask for text alone", List.of("modalities")),
            new Rule(_ -> false, LEAVE_OUT, List.of("audio", "prediction", "web_search_options")),
            new Rule(
                    Unsupported::isOff,
                    LEAVE_OUT,
                    List.of("tools", "functions", "logprobs", "top_logprobs", "logit_bias", "echo", "suffix")),
            // These are other servers' extensions, without which the answer would be wrong.
            new Rule(
                    Unsupported::isOff,
                    LEAVE_OUT,
                    List.of("grammar", "json_schema", "guided_json", "structured_outputs", "ignore_eos", "min_tokens")),
            // These would change how the chat template is rendered.
            new Rule(
                    Unsupported::isOff,
                    "leave it out, or send a prompt of your own to /v1/completions",
                    List.of("chat_template", "chat_template_kwargs", "continue_final_message", "documents")),
            new Rule(JsonNode::asBoolean, LEAVE_OUT, List.of("add_generation_prompt")));

    private Unsupported() {}

    static void refuseIn(Body body) {
        for (Rule rule : RULES) {
            for (String name : rule.names) {
                if (body.get(name).filter(rule.neutral.negate()).isPresent()) {
                    throw Refusal.ofParameter(
                            name, "unsupported_parameter", "This '" + name + "' is not supported; " + rule.remedy);
                }
            }
        }
    }

    static boolean isOff(JsonNode value) {
        return value.isContainerNode()
                ? value.isEmpty()
                : value.isNull() || value.asText().matches("|false|0");
    }
}
