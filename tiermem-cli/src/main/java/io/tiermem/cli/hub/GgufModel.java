package io.tiermem.cli.hub;

import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/**
 * One model among a repository's GGUF files, as their names tell it.
 *
 * @param stem the path without the shard's number and the extension
 * @param files the paths of all its shards in order, whether or not they exist
 */
record GgufModel(String stem, List<String> files) {
    private static final Pattern FILE = Pattern.compile("(?i)(.+?)(?:-\\d{5}(-of-(?!00000)(\\d{5})))?(\\.gguf)");

    /** A relative path that cannot leave its folder. */
    private static final Pattern PLAIN_PATH = Pattern.compile("([^./\\\\\\p{Cc}][^/\\\\\\p{Cc}]*(/|$)){1,9}");

    /** Vision projectors and draft models lie beside a model, and carry the same quantization names. */
    private static final Pattern COMPANION = Pattern.compile("(?i).*mmproj.*|(mtp|dflash|eagle3|dspark)-.*");

    private static final Pattern QUANTIZED = word("(UD-)?([IT]?Q\\d(_[A-Z0-9]{1,3}){0,4}|(MX|NV)FP4(_MOE)?)");
    private static final Pattern FLOATING = word("(BF|FP?)(16|32)");

    /** Returns the models that these paths belong to, in order of name. Other files are ignored. */
    static List<GgufModel> among(Collection<String> paths) {
        return paths.stream()
                .flatMap(path -> of(path).stream())
                .distinct()
                .filter(model -> !model.isCompanion())
                .sorted(Comparator.comparing(GgufModel::stem)
                        .thenComparingInt(model -> model.files().size()))
                .toList();
    }

    private static Optional<GgufModel> of(String path) {
        Matcher name = FILE.matcher(path);
        if (!PLAIN_PATH.matcher(path).matches() || !name.matches()) {
            return Optional.empty();
        }
        List<String> files = name.group(2) == null
                ? List.of(path)
                : IntStream.rangeClosed(1, Integer.parseInt(name.group(3)))
                        .mapToObj(shard -> String.format(
                                Locale.ROOT, "%s-%05d%s%s", name.group(1), shard, name.group(2), name.group(4)))
                        .toList();
        return Optional.of(new GgufModel(name.group(1), files));
    }

    /** Returns what follows the colon in {@code owner/repo:QUANT}: the quantization, or else the file's own name. */
    String label() {
        return quantization(name()).or(() -> quantization(stem)).orElseGet(this::name);
    }

    /** Returns whether a user's word is this model's path or file name, with or without the extension. */
    boolean isNamed(String word) {
        return of(word).map(GgufModel::stem).stream().anyMatch(this::hasStem) || hasStem(word);
    }

    private boolean hasStem(String word) {
        return word.equalsIgnoreCase(stem) || word.equalsIgnoreCase(name());
    }

    private String name() {
        return stem.substring(stem.lastIndexOf('/') + 1);
    }

    /** An importance matrix is no model, but a model that was quantized with one may say so in its name. */
    private boolean isCompanion() {
        return COMPANION.matcher(name()).matches()
                || (name().toLowerCase(Locale.ROOT).contains("imatrix")
                        && last(QUANTIZED, name()).isEmpty());
    }

    private static Optional<String> quantization(String text) {
        return last(QUANTIZED, text).or(() -> last(FLOATING, text));
    }

    private static Optional<String> last(Pattern pattern, String text) {
        return pattern.matcher(text)
                .results()
                .map(MatchResult::group)
                .reduce((_, later) -> later)
                .map(word -> word.toUpperCase(Locale.ROOT));
    }

    private static Pattern word(String regex) {
        return Pattern.compile("(?<![A-Z0-9])" + regex + "(?![A-Z0-9])", Pattern.CASE_INSENSITIVE);
    }
}
