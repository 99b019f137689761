package io.tiermem.jlama.internal;

import com.fasterxml.jackson.databind.JsonNode;
import java.text.Normalizer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The normalizer and the pre-tokenizer of a {@code tokenizer.json}: they turn text into the words that BPE merges. */
final class WordSplitter {
    /** SentencePiece's visible space. */
    static final String SPACE_MARK = "▁";

    private static final Pattern BYTE_LEVEL_WORD =
            unicode("'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+");
    private static final Pattern MARKED_WORD = unicode(SPACE_MARK + "[^" + SPACE_MARK + "]*");
    private static final String SUPPORTED = "a tokenizer like that of Llama, Mistral or Qwen2";

    private interface Stage {
        List<String> split(String piece, boolean atStart);
    }

    private final JsonFile json;
    private final List<UnaryOperator<String>> normalizers = new ArrayList<>();
    private final List<Stage> stages = new ArrayList<>();
    private boolean byteLevel;
    private boolean prependsSpaceMark;

    WordSplitter(JsonFile json) {
        this.json = json;
        addNormalizer(json.root().path("normalizer"));
        addPreTokenizer(json.root().path("pre_tokenizer"));
    }

    boolean isByteLevel() {
        return byteLevel;
    }

    boolean prependsSpaceMark() {
        return prependsSpaceMark;
    }

    String normalize(String text) {
        String normalized = text;
        for (UnaryOperator<String> normalizer : normalizers) {
            normalized = normalizer.apply(normalized);
        }
        return normalized;
    }

    /** Splits normalized text that holds no added token; {@code atStart} says that it begins the prompt. */
    List<String> split(String text, boolean atStart) {
        List<String> pieces = text.isEmpty() ? List.of() : List.of(text);
        for (Stage stage : stages) {
            List<String> finer = new ArrayList<>();
            for (String piece : pieces) {
                finer.addAll(stage.split(piece, atStart && finer.isEmpty()));
            }
            pieces = finer;
        }
        return pieces;
    }

    private void addNormalizer(JsonNode node) {
        String type = node.path("type").asText("");
        switch (type) {
            case "" -> {}
            case "Sequence" -> node.path("normalizers").forEach(this::addNormalizer);
            case "NFC", "NFD", "NFKC", "NFKD" ->
                normalizers.add(text -> Normalizer.normalize(text, Normalizer.Form.valueOf(type)));
            case "Prepend" -> {
                String prefix = node.path("prepend").asText();
                prependsSpaceMark = prefix.equals(SPACE_MARK);
                normalizers.add(text -> prefix + text);
            }
            case "Replace" -> {
                Pattern pattern = pattern(node.path("pattern"));
                String content = Matcher.quoteReplacement(node.path("content").asText());
                normalizers.add(text -> pattern.matcher(text).replaceAll(content));
            }
            default -> throw json.unsupported("the normalizer " + type, SUPPORTED);
        }
    }

    private void addPreTokenizer(JsonNode node) {
        String type = node.path("type").asText("");
        switch (type) {
            case "" -> {}
            case "Sequence" -> node.path("pretokenizers").forEach(this::addPreTokenizer);
            case "Digits" -> addSplit(unicode(node.path("individual_digits").asBoolean() ? "\\p{N}" : "\\p{N}+"));
            case "Split" -> {
                String behavior = node.path("behavior").asText();
                if (!behavior.equals("Isolated")) {
                    throw json.unsupported("the split behavior " + behavior, SUPPORTED);
                }
                addSplit(pattern(node.path("pattern")));
            }
            case "ByteLevel" -> addByteLevel(node);
            case "Metaspace" -> addMetaspace(node);
            default -> throw json.unsupported("the pre-tokenizer " + type, SUPPORTED);
        }
    }

    private void addByteLevel(JsonNode node) {
        byteLevel = true;
        if (node.path("add_prefix_space").asBoolean()) {
            addRewrite(text -> text.startsWith(" ") ? text : " " + text);
        }
        if (node.path("use_regex").asBoolean(true)) {
            addSplit(BYTE_LEVEL_WORD);
        }
        addRewrite(ByteAlphabet::encode);
    }

    private void addMetaspace(JsonNode node) {
        String scheme =
                node.path("prepend_scheme").asText(node.path("add_prefix_space").asBoolean(true) ? "always" : "never");
        prependsSpaceMark = !scheme.equals("never");
        stages.add((piece, atStart) -> {
            String marked = piece.replace(" ", SPACE_MARK);
            boolean prepend = scheme.equals("always") || (scheme.equals("first") && atStart);
            return List.of(prepend && !marked.startsWith(SPACE_MARK) ? SPACE_MARK + marked : marked);
        });
        if (node.path("split").asBoolean(true)) {
            addSplit(MARKED_WORD);
        }
    }

    private void addRewrite(UnaryOperator<String> rewrite) {
        stages.add((piece, _) -> List.of(rewrite.apply(piece)));
    }

    /** Makes a piece of each match, and of what lies between. */
    private void addSplit(Pattern pattern) {
        stages.add((piece, _) -> Arrays.stream(pattern.splitWithDelimiters(piece, 0))
                .filter(part -> !part.isEmpty())
                .toList());
    }

    private static Pattern pattern(JsonNode node) {
        return unicode(
                node.has("Regex")
                        ? node.path("Regex").asText()
                        : Pattern.quote(node.path("String").asText()));
    }

    private static Pattern unicode(String regex) {
        return Pattern.compile(regex, Pattern.UNICODE_CHARACTER_CLASS);
    }
}
