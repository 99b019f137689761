package io.tiermem.jlama.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.tiermem.api.Sizes;
import io.tiermem.api.spi.Remedies;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.regex.Pattern;

/** Reads a file of a model folder whole, within a limit, and recognizes what people get in its place. */
final class SmallFile {
    /** The limit for every file but {@code tokenizer.json}. */
    static final long MAX_BYTES = 10 << 20;

    private static final Pattern WEB_PAGE = Pattern.compile("(?i)<(!doctype|html|\\?xml)");

    private SmallFile() {}

    /** Returns whether the folder has this name. A link to nothing counts, so that reading it reports the loss. */
    static boolean isListed(Path path) {
        return Files.exists(path, LinkOption.NOFOLLOW_LINKS);
    }

    /** Returns a file's UTF-8 text, without a byte order mark. */
    static String text(Path path) {
        byte[] bytes = bytes(path, MAX_BYTES);
        String text = new String(bytes, UTF_8);
        if (text.contains("\0") || !Arrays.equals(text.getBytes(UTF_8), bytes)) {
            throw BadInput.of(path + " is not UTF-8 text; save it as that");
        }
        return text.replaceFirst("^\uFEFF+", "");
    }

    static byte[] bytes(Path path, long maxBytes) {
        if (!Files.isRegularFile(path)) {
            throw BadInput.of(path + " is missing; download it from the model's repository");
        }
        byte[] bytes;
        try {
            if (Files.size(path) > maxBytes) {
                throw BadInput.of(path + " is past the limit of " + Sizes.format(maxBytes)
                        + "; check that it is the model's own file");
            }
            bytes = Files.readAllBytes(path);
        } catch (IOException e) {
            throw BadInput.of("cannot read " + path + " (" + e + "); " + Remedies.of(e, "check its permissions"), e);
        }
        String start = new String(bytes, 0, Math.min(bytes.length, 64), UTF_8).strip();
        if (start.startsWith("version https://git-lfs")) {
            throw BadInput.of(path + " is a Git LFS pointer; run 'git lfs pull' to fetch the file");
        }
        if (WEB_PAGE.matcher(start).lookingAt()) {
            throw BadInput.of(path + " is a web page; download the raw file instead");
        }
        return bytes;
    }
}
