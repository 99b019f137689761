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
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Reads a {@code tokenizer.json} as transformers does. Jlama's own tokenizer skips the splitting into words and digits
 * and loses characters outside ASCII; this one takes its place, and keeps Jlama's tables of tokens and merges.
 */
final class BpeTokenizer implements Tokenizer {
    private static final Logger LOG = LoggerFactory.getLogger(BpeTokenizer.class);
    private static final long MAX_FILE_BYTES = 64 << 20;
    private static final Pattern BYTE_TOKEN = Pattern.compile("<0x\\p{XDigit}{2}>");

    private final TokenizerModel model;
    private final WordSplitter splitter;
    private final AddedTokens addedTokens;
    private final List<String> plainTextPrefix;
    private final @Nullable ChatTemplate template;
    private final Map<String, Object> namedTokens;
    private final AtomicBoolean warnedOfJinjava = new AtomicBoolean();

    private BpeTokenizer(JsonFile json, TokenizerSettings settings) {
        JsonNode root = json.root();
        model = JsonSupport.om.convertValue(root.path("model"), TokenizerModel.class);
        model.setAddedTokens(JsonSupport.om.convertValue(
                root.get("added_tokens"),
                JsonSupport.om.getTypeFactory().constructCollectionType(List.class, Map.class)));
        model.setBosToken(settings.beginToken());
        model.setEosToken(settings.endToken());
        splitter = new WordSplitter(json);
        addedTokens = new AddedTokens(
                root.path("added_tokens"), List.of(model.bosToken(), model.eosToken()), splitter::normalize);
        plainTextPrefix = settings.addsBeginToken()
                .map(adds -> adds ? List.of(model.bosToken()) : List.<String>of())
                .orElseGet(() -> postProcessorPrefix(root));
        template = settings.template().orElse(null);
        namedTokens = settings.namedTokens();
        if (template != null) {
            model.setPromptTemplates(Map.of("default", template.source()));
        }
    }

    static BpeTokenizer read(Path folder) {
        JsonFile json = JsonFile.read(folder.resolve("tokenizer.json"), MAX_FILE_BYTES);
        var settings = new TokenizerSettings(folder);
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

    /** Returns the token that the tokenizer's settings name as {@code eos_token}, if the vocabulary has it. */
    Optional<Integer> endToken() {
        return Optional.ofNullable(model.vocabLookup.get(model.eosToken())).map(Long::intValue);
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
        return tokenize(addedTokens.controls().split(prompt));
    }

    /** Jlama calls this with a prompt that it has rendered itself, so control tokens count wherever they are. */
    @Override
    public List<String> tokenize(String text) {
        return tokenize(List.of(new ControlTokens.Part(text, false)));
    }

    private List<String> tokenize(List<ControlTokens.Part> parts) {
        List<String> tokens = new ArrayList<>();
        boolean atStart = true;
        for (ControlTokens.Part part : parts) {
            for (TokenFinder.Piece piece : addedTokens.split(part)) {
                if (piece.isToken()) {
                    tokens.add(piece.text());
                } else {
                    splitter.split(piece.text(), atStart)
                            .forEach(word -> tokens.addAll(BytePairs.merge(word, model, addedTokens.controls())));
                }
                atStart = false;
            }
        }
        return tokens;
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

    /** Jlama's builder cannot be given another renderer, and it hides its errors. */
    @Override
    public Optional<PromptSupport> promptSupport() {
        if (template != null && !warnedOfJinjava.getAndSet(true)) {
            LOG.warn(
                    "Jlama's promptSupport() renders {} with Jinjava, which gets many templates wrong without an"
                            + " error; use JlamaModel.encode, which renders as transformers does",
                    template.origin());
        }
        return template == null ? Optional.empty() : Optional.of(new PromptSupport(model));
    }

    @Override
    public TokenizerModel getModel() {
        return model;
    }

    private static List<String> postProcessorPrefix(JsonNode root) {
        return root.path("post_processor")
                .findPath("single")
                .valueStream()
                .takeWhile(part -> part.has("SpecialToken"))
                .map(part -> part.at("/SpecialToken/id").asText())
                .toList();
    }
}
