package io.tiermem.jlama.internal;

import com.fasterxml.jackson.databind.JsonNode;
import com.github.tjake.jlama.safetensors.prompt.PromptSupport;
import com.github.tjake.jlama.safetensors.tokenizer.Tokenizer;
import com.github.tjake.jlama.safetensors.tokenizer.TokenizerModel;
import com.github.tjake.jlama.util.JsonSupport;
import io.tiermem.chat.ChatTemplate;
import io.tiermem.chat.ControlTokens;
import io.tiermem.chat.Prompt;
import io.tiermem.chat.TextStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Reads a {@code tokenizer.json} as transformers does. Jlama's own tokenizer skips the splitting into words and digits
 * and loses characters outside ASCII; this one takes its place, and keeps Jlama's tables of tokens and merges.
 */
final class BpeTokenizer implements Tokenizer {
    private static final Pattern BYTE_TOKEN = Pattern.compile("<0x\\p{XDigit}{2}>");

    private final TokenizerModel model;
    private final WordSplitter splitter;
    private final AddedTokens addedTokens;
    private final List<String> plainTextPrefix;
    private final @Nullable ChatTemplate template;
    private final Map<String, String> namedTokens;

    private BpeTokenizer(JsonFile json, JsonFile settings) {
        JsonNode root = json.root();
        model = JsonSupport.om.convertValue(root.path("model"), TokenizerModel.class);
        model.setAddedTokens(JsonSupport.om.convertValue(
                root.get("added_tokens"),
                JsonSupport.om.getTypeFactory().constructCollectionType(List.class, Map.class)));
        model.setBosToken(tokenText(settings.root().path("bos_token")));
        model.setEosToken(tokenText(settings.root().path("eos_token")));
        splitter = new WordSplitter(json);
        addedTokens = AddedTokens.of(root.path("added_tokens"), List.of(model.bosToken(), model.eosToken()));
        plainTextPrefix = plainTextPrefix(root, settings.root(), model.bosToken());
        template = findTemplate(settings, model.bosToken(), model.eosToken());
        namedTokens = namedTokens(settings.root());
        if (template != null) {
            model.setPromptTemplates(Map.of("default", template.source()));
        }
    }

    static BpeTokenizer read(Path folder) {
        JsonFile json = JsonFile.read(folder.resolve("tokenizer.json"));
        JsonFile settings = JsonFile.readOptional(folder.resolve("tokenizer_config.json"));
        String type = json.root().at("/model/type").asText("BPE");
        if (!type.equals("BPE")) {
            throw json.unsupported("a " + type + " tokenizer", "a BPE one");
        }
        if (!json.root().at("/model/vocab").isObject()) {
            throw json.invalid("has no vocabulary");
        }
        try {
            return new BpeTokenizer(json, settings);
        } catch (IllegalArgumentException | ClassCastException | NullPointerException e) {
            // Jlama's tables check nothing, so this is how a malformed entry shows.
            throw BadInput.of(json.path() + " has a malformed token, merge or pattern; download it again", e);
        }
    }

    int[] encodePrompt(String prompt) {
        return template == null ? encodeText(prompt) : encodeChat(List.of(Map.of("role", "user", "content", prompt)));
    }

    int[] encodeText(String text) {
        return Stream.concat(plainTextPrefix.stream(), tokenize(Prompt.typed(text)).stream())
                .mapToInt(this::id)
                .toArray();
    }

    int[] encodeChat(List<Map<String, String>> messages) {
        if (template == null) {
            throw BadInput.of("the model has no chat template; use its instruct version, or encode plain text");
        }
        if (messages.isEmpty() || !messages.stream().allMatch(m -> m.get("role") != null && m.get("content") != null)) {
            throw BadInput.of("a conversation needs at least one message, each with a \"role\" and a \"content\"");
        }
        return tokenize(template.render(messages, namedTokens)).stream()
                .mapToInt(this::id)
                .toArray();
    }

    String text(int[] tokens) {
        var stream = textStream();
        return Arrays.stream(tokens).mapToObj(stream::add).collect(Collectors.joining()) + stream.finish();
    }

    /** Returns the UTF-8 of a token, which may be part of a character. Special and unknown tokens have none. */
    byte[] bytes(long id) {
        String token = model.vocabLookup.inverse().get(id);
        if (token == null || model.isSpecialToken(id)) {
            return new byte[0];
        }
        if (splitter.isByteLevel()) {
            return model.addedTokens().containsKey(token)
                    ? token.getBytes(StandardCharsets.UTF_8)
                    : ByteAlphabet.decode(token);
        }
        if (model.byteFallback && BYTE_TOKEN.matcher(token).matches()) {
            return HexFormat.of().parseHex(token, 3, 5);
        }
        return token.replace(WordSplitter.SPACE_MARK, " ").getBytes(StandardCharsets.UTF_8);
    }

    TextStream textStream() {
        return new TextStream(this::bytes, splitter.prependsSpaceMark());
    }

    private List<String> tokenize(Prompt prompt) {
        List<String> tokens = new ArrayList<>();
        boolean atStart = true;
        for (ControlTokens.Part part : addedTokens.controls().split(prompt)) {
            addText(part.text(), part.literal() ? addedTokens.ordinary() : addedTokens.all(), atStart, tokens);
            atStart = false;
        }
        return tokens;
    }

    /** Jlama calls this with a prompt that it has rendered itself, so control tokens count wherever they are. */
    @Override
    public List<String> tokenize(String text) {
        List<String> tokens = new ArrayList<>();
        addText(text, addedTokens.all(), true, tokens);
        return tokens;
    }

    private void addText(String text, Pattern wholeTokens, boolean atStart, List<String> tokens) {
        Matcher added = wholeTokens.matcher(text);
        int start = 0;
        while (added.find()) {
            addPlainText(text.substring(start, added.start()), atStart && start == 0, tokens);
            String match = added.group();
            tokens.add(model.addedTokens().containsKey(match) ? match : match.strip());
            start = added.end();
        }
        addPlainText(text.substring(start), atStart && start == 0, tokens);
    }

    private void addPlainText(String text, boolean atStart, List<String> tokens) {
        for (String word : splitter.split(text, atStart)) {
            tokens.addAll(BytePairs.merge(word, model, addedTokens.controls()));
        }
    }

    private int id(String token) {
        Long id = model.vocabLookup.get(token);
        if (id == null) {
            throw BadInput.of("tokenizer.json uses the token '" + token + "' but gives it no id; download it again");
        }
        return id.intValue();
    }

    @Override
    public long[] encode(String text) {
        return tokenize(text).stream().mapToLong(this::id).toArray();
    }

    @Override
    public String decode(long id) {
        return model.isSpecialToken(id)
                ? model.vocabLookup.inverse().getOrDefault(id, "")
                : new String(bytes(id), StandardCharsets.UTF_8);
    }

    @Override
    public String decode(long[] ids) {
        return text(IntStream.range(0, ids.length).map(i -> (int) ids[i]).toArray());
    }

    @Override
    public Optional<PromptSupport> promptSupport() {
        return template == null ? Optional.empty() : Optional.of(new PromptSupport(model));
    }

    @Override
    public TokenizerModel getModel() {
        return model;
    }

    /** Finds the template beside or in {@code tokenizer_config.json}. */
    private static @Nullable ChatTemplate findTemplate(JsonFile settings, String beginToken, String endToken) {
        Path file = settings.path().resolveSibling("chat_template.jinja");
        if (Files.isRegularFile(file)) {
            return new ChatTemplate(
                    file.toString(), new String(JsonFile.bytes(file), StandardCharsets.UTF_8), beginToken, endToken);
        }
        JsonNode template = settings.root().path("chat_template");
        for (JsonNode named : template) {
            if (named.path("name").asText().equals("default")) {
                template = named.path("template");
            }
        }
        return template.isTextual() && !template.asText().isBlank()
                ? new ChatTemplate(settings.path().toString(), template.asText(), beginToken, endToken)
                : null;
    }

    /** Returns the other special tokens that transformers gives a template by name. */
    private static Map<String, String> namedTokens(JsonNode settings) {
        return Stream.of("unk_token", "sep_token", "pad_token", "cls_token", "mask_token")
                .filter(settings::hasNonNull)
                .collect(Collectors.toMap(name -> name, name -> tokenText(settings.path(name))));
    }

    private static String tokenText(JsonNode token) {
        return (token.isObject() ? token.path("content") : token).asText("");
    }

    private static List<String> plainTextPrefix(JsonNode root, JsonNode settings, String beginToken) {
        if (settings.hasNonNull("add_bos_token") && !beginToken.isEmpty()) {
            return settings.path("add_bos_token").asBoolean() ? List.of(beginToken) : List.of();
        }
        return root.path("post_processor")
                .findPath("single")
                .valueStream()
                .takeWhile(part -> part.has("SpecialToken"))
                .map(part -> part.at("/SpecialToken/id").asText())
                .toList();
    }
}
