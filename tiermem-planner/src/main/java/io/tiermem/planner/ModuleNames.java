package io.tiermem.planner;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;

/**
 * The modules that a quantization's settings name: by a part of their path, by a path with {@code *}, or by a regular
 * expression after {@code re:}. Families name the same module differently, so names are brought to those of {@link Block}.
 */
final class ModuleNames {
    private static final List<String> PREFIXES =
            List.of("", "model.", "model.language_model.", "language_model.model.", "language_model.", "backbone.");

    private final Set<String> parts = new HashSet<>();
    private final List<Pattern> patterns = new ArrayList<>();

    ModuleNames(ModelConfig config, List<String> names) {
        for (String name : names) {
            if (name.startsWith("re:")) {
                try {
                    patterns.add(Pattern.compile(usualWords(name.substring(3))));
                } catch (PatternSyntaxException _) {
                    throw config.invalid("has the bad regular expression " + ModelConfig.quote(name));
                }
            } else if (name.contains("*")) {
                String path =
                        Pattern.quote(usual(name).replaceFirst("^\\.", "")).replace("*", "\\E.*\\Q");
                patterns.add(Pattern.compile("(.*\\.)?" + path + "(\\.|$)"));
            } else {
                parts.add(usual(name));
            }
        }
    }

    /** Returns a module's path as {@link Block} has it. */
    private static String usual(String path) {
        return usualWords(path)
                .replaceFirst("^((model|language_model|backbone|transformer)\\.)+", "")
                .replaceFirst("experts\\.\\d+", "experts")
                .replaceFirst("\\.(weight)?$", "");
    }

    private static String usualWords(String text) {
        return text.replaceAll("feed_forward|block_sparse_moe", "mlp")
                .replaceAll("shared_(expert|mlp)\\b", "shared_experts")
                .replace("switch_mlp", "experts")
                .replace("in_proj_qkvz", "in_proj_qkv");
    }

    boolean contains(String module) {
        // Mamba and Nemotron-H call every kind of block a mixer.
        return matches(module) || matches(module.replaceFirst("\\.(self_attn|mamba|mlp)\\.", ".mixer."));
    }

    private boolean matches(String module) {
        List<String> words = List.of(module.split("\\.", -1));
        for (int from = 0; from < words.size(); from++) {
            for (int to = from + 1; to <= words.size(); to++) {
                if (parts.contains(String.join(".", words.subList(from, to)))) {
                    return true;
                }
            }
        }
        List<String> spellings = List.of(module, module.replace(".experts.", ".experts.0."));
        return patterns.stream()
                .anyMatch(pattern -> PREFIXES.stream()
                        .flatMap(prefix -> spellings.stream().map(prefix::concat))
                        .anyMatch(path -> pattern.matcher(path).lookingAt()));
    }
}
