package io.tiermem.jlama.internal;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.tiermem.chat.ChatTemplate;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** A model's {@code tokenizer_config.json} and the files that add to it: its named tokens and its chat template. */
final class TokenizerSettings {
    private static final List<String> TOKEN_NAMES =
            List.of("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token");
    private static final String MORE_TOKENS = "additional_special_tokens";

    private final JsonFile file;
    private final ObjectNode values;

    TokenizerSettings(Path folder) {
        file = JsonFile.readOptional(folder.resolve("tokenizer_config.json"));
        values = file.root().deepCopy();
        // transformers reads this file only for a tokenizer that was saved in the older form, and then it wins.
        if (!values.has("added_tokens_decoder")) {
            JsonFile.readOptional(folder.resolve("special_tokens_map.json"))
                    .root()
                    .propertyStream()
                    .forEach(entry -> values.set(entry.getKey(), entry.getValue()));
        }
    }

    /** Returns the text of the token that begins a text, which is empty if there is none. */
    String beginToken() {
        return text(values.path("bos_token"));
    }

    /** Returns the text of the token that ends an answer, which is empty if there is none. */
    String endToken() {
        return text(values.path("eos_token"));
    }

    /** Returns whether a plain text starts with the begin token, if the settings say. */
    Optional<Boolean> addsBeginToken() {
        return values.hasNonNull("add_bos_token") && !beginToken().isEmpty()
                ? Optional.of(values.path("add_bos_token").asBoolean())
                : Optional.empty();
    }

    /** Returns the special tokens that transformers gives a template by name. */
    Map<String, Object> namedTokens() {
        Map<String, Object> named = new HashMap<>();
        TOKEN_NAMES.forEach(name -> named.put(name, text(values.path(name))));
        values.path("extra_special_tokens")
                .propertyStream()
                .forEach(entry -> named.put(entry.getKey(), text(entry.getValue())));
        named.values().removeIf(""::equals);
        if (!values.path(MORE_TOKENS).isEmpty()) {
            named.put(
                    MORE_TOKENS,
                    values.path(MORE_TOKENS)
                            .valueStream()
                            .map(TokenizerSettings::text)
                            .toList());
        }
        return Map.copyOf(named);
    }

    /** Looks in {@code chat_template.jinja}, {@code tokenizer_config.json} and {@code chat_template.json}, in order. */
    Optional<ChatTemplate> template() {
        Path jinja = file.path().resolveSibling("chat_template.jinja");
        if (SmallFile.isListed(jinja)) {
            return Optional.of(template(jinja, SmallFile.text(jinja)));
        }
        return templateIn(file)
                .or(() -> templateIn(JsonFile.readOptional(file.path().resolveSibling("chat_template.json"))));
    }

    /** The setting is one template, a list of named ones, or an object that maps names to them. */
    private Optional<ChatTemplate> templateIn(JsonFile json) {
        JsonNode setting = json.root().path("chat_template");
        if (setting.isEmpty() && setting.asText("").isBlank()) {
            return Optional.empty();
        }
        JsonNode source = setting.isObject() ? setting.path("default") : setting;
        for (JsonNode named : setting) {
            if (named.path("name").asText().equals("default")) {
                source = named.path("template");
            }
        }
        if (!source.isTextual()) {
            throw BadInput.of(json.path() + " has no chat template named \"default\"; save the one to use as"
                    + " chat_template.jinja beside it");
        }
        return Optional.of(template(json.path(), source.asText()));
    }

    private ChatTemplate template(Path origin, String source) {
        return new ChatTemplate(origin.toString(), source, beginToken(), endToken());
    }

    /** A token is saved as its text, or as an object with its flags. */
    private static String text(JsonNode token) {
        return (token.isObject() ? token.path("content") : token).asText("");
    }
}
