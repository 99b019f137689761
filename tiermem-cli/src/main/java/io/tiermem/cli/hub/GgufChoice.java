package io.tiermem.cli.hub;

import static java.util.stream.Collectors.joining;

import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Which of a repository's GGUF models a user wants.
 *
 * @param wanted a quantization or a file's name; nothing asks for the default
 */
record GgufChoice(String repository, Optional<String> wanted) {
    /** The best trades of size for quality, starting with the default of llama.cpp and Ollama. */
    private static final List<String> PREFERRED =
            List.of("Q4_K_M", "UD-Q4_K_M", "UD-Q4_K_XL", "MXFP4", "MXFP4_MOE", "Q4_K_S", "Q4_K", "Q4_0", "IQ4_XS");

    private static final Pattern BITS = Pattern.compile("(?:UD-)?(?:[IT]?Q|BF|FP?|MXFP|NVFP)(\\d{1,2})(?:_.*)?");
    private static final int MAX_LISTED = 40;

    /** Returns the model, if it is one of these. Of a model published both whole and split, it takes the former. */
    Optional<GgufModel> among(List<GgufModel> models) {
        Optional<String> word =
                wanted.or(() -> models.stream().map(GgufModel::label).min(Comparator.comparingInt(GgufChoice::rank)));
        List<GgufModel> matches = word.map(it -> matching(models, it)).orElse(List.of());
        if (matches.stream().map(GgufModel::stem).distinct().count() > 1) {
            throw new HubException(repository + " has several models that are " + word.orElseThrow() + " ("
                    + list(matches.stream().map(GgufModel::stem)) + "); name one, as in " + repository + ":"
                    + matches.getFirst().stem());
        }
        return matches.stream().findFirst();
    }

    /** Lists what a user may put after the colon. */
    static String labels(List<GgufModel> models) {
        return list(models.stream().map(GgufModel::label).sorted());
    }

    @Override
    public String toString() {
        return repository + wanted.map(word -> ":" + word).orElse("");
    }

    private static List<GgufModel> matching(List<GgufModel> models, String word) {
        List<GgufModel> byPath = models.stream()
                .filter(model -> model.stem().equalsIgnoreCase(word))
                .toList();
        return byPath.isEmpty()
                ? models.stream()
                        .filter(model -> model.label().equalsIgnoreCase(word) || model.isNamed(word))
                        .toList()
                : byPath;
    }

    /** After the preferred ones come four to eight bits, then fewer than four, then floats and unknown types. */
    private static int rank(String label) {
        if (PREFERRED.contains(label)) {
            return PREFERRED.indexOf(label);
        }
        Matcher type = BITS.matcher(label);
        int bits = type.matches() ? Integer.parseInt(type.group(1)) : 100;
        return PREFERRED.size() + (bits < 4 ? 12 - bits : bits);
    }

    private static String list(Stream<String> words) {
        List<String> all = words.distinct().toList();
        return all.stream().limit(MAX_LISTED).collect(joining(", ")) + (all.size() > MAX_LISTED ? ", ..." : "");
    }
}
