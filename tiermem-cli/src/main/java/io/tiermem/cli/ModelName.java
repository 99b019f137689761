package io.tiermem.cli;

import io.tiermem.cli.hub.Hub;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A model's name on the hub or in Ollama's store.
 *
 * @param path {@code [[HOST/]OWNER/]NAME}
 * @param tag what follows the colon: a quantization, a file's name or Ollama's tag
 */
record ModelName(String path, Optional<String> tag) {
    private static final Pattern FORM =
            Pattern.compile("((?:[\\w-]+[.:][\\w.:-]+/(?=[^:]+/))?(?:\\w[\\w.-]*/)?\\w[\\w.-]*)(?::(.*))?");
    private static final List<String> HUB_HOSTS = List.of("hf.co", "huggingface.co");

    /** Returns nothing for a text that can only be a path. */
    static Optional<ModelName> parse(String text) {
        Matcher name = FORM.matcher(text);
        return name.matches() && !name.group(1).matches("(?i).*\\.(safetensors|gguf|json)")
                ? Optional.of(new ModelName(name.group(1), Optional.ofNullable(name.group(2))))
                : Optional.empty();
    }

    /** Returns the name on the hub, if this can be one. A tag without an owner is Ollama's. */
    Optional<String> repository() {
        String name = HUB_HOSTS.stream()
                .filter(this::startsWithHost)
                .findFirst()
                .map(host -> path.substring(host.length() + 1))
                .orElse(path);
        return Optional.of(name).filter(Hub::isName).filter(_ -> tag.isEmpty() || name.contains("/"));
    }

    /** Returns whether this is a plain hub name, which means safetensors if the repository has them. */
    boolean isPlain() {
        return tag.isEmpty() && Hub.isName(path);
    }

    /** Returns the tag, unless it only asks for the default. */
    Optional<String> quantization() {
        return tag.filter(word -> !word.equalsIgnoreCase(OllamaStore.DEFAULT_TAG));
    }

    /** Returns the names under which Ollama may hold this model; it files one from the hub under the hub's host. */
    List<String> ollamaNames() {
        return repository()
                .filter(_ -> !isPlain())
                .map(name -> List.of(path, HUB_HOSTS.getFirst() + "/" + name, HUB_HOSTS.getLast() + "/" + name))
                .orElse(List.of(path));
    }

    private boolean startsWithHost(String host) {
        return path.regionMatches(true, 0, host + "/", 0, host.length() + 1);
    }
}
