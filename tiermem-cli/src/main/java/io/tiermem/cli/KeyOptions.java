package io.tiermem.cli;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.cli.env.Environment;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import picocli.CommandLine.Option;

/** The server's API keys. A source that holds none is an error, since it would leave the server open. */
final class KeyOptions {
    static final String VARIABLE = "TIERMEM_API_KEYS";

    /** Quotes and separators are refused, as they mean that the text is more than the key. */
    private static final Pattern KEY = Pattern.compile("[!-~&&[^\"',;]]+");

    @Option(
            names = "--api-key",
            paramLabel = "KEY",
            description = "A key that clients may send; each is a tenant. Repeat it, or set " + VARIABLE + ".")
    List<String> keys = new ArrayList<>();

    @Option(names = "--api-key-file", paramLabel = "FILE", description = "A file with one key on each line.")
    List<String> files = new ArrayList<>();

    /** Returns the keys of all sources together. No error shows one. */
    List<String> read(Environment environment) {
        List<String> all = new ArrayList<>();
        keys.forEach(key -> all.add(checked(key.strip(), "--api-key")));
        files.forEach(file -> all.addAll(inFile(environment.expand(file))));
        environment.get(VARIABLE).ifPresent(list -> all.addAll(inVariable(list)));
        return all;
    }

    private static List<String> inVariable(String list) {
        return someOf(
                Pattern.compile("[,\\s]+")
                        .splitAsStream(list)
                        .filter(key -> !key.isEmpty())
                        .map(key -> checked(key, "a part of " + VARIABLE))
                        .toList(),
                VARIABLE);
    }

    private static List<String> inFile(Path file) {
        List<String> lines = TextFile.read("--api-key-file", file).lines().toList();
        List<String> found = new ArrayList<>();
        for (int i = 0; i < lines.size(); i++) {
            String key = lines.get(i).replaceFirst("(^|\\h)#.*", "").replaceAll("^\\h+|\\h+$", "");
            if (!key.isEmpty()) {
                found.add(checked(key, "line " + (i + 1) + " of " + file));
            }
        }
        return someOf(found, file.toString());
    }

    private static List<String> someOf(List<String> keys, String source) {
        if (keys.isEmpty()) {
            throw new TierMemException(Reason.BAD_INPUT, source + " holds no API key; write one in it");
        }
        return keys;
    }

    private static String checked(String key, String source) {
        if (!KEY.matcher(key).matches()) {
            throw new TierMemException(
                    Reason.BAD_INPUT,
                    source + " is not one API key; give ASCII without spaces, quotes, commas or semicolons");
        }
        return key;
    }
}
