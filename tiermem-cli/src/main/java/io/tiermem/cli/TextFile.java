package io.tiermem.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.tiermem.api.Sizes;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;

/** Reads a small file of UTF-8 that an option names. */
final class TextFile {
    private static final int MAX_BYTES = 10 << 20;

    private TextFile() {}

    /** Returns the text without any byte order mark. */
    static String read(String option, Path file) {
        String problem = "is not UTF-8 text; save it as that";
        try (InputStream in = Files.newInputStream(file)) {
            byte[] bytes = in.readNBytes(MAX_BYTES + 1); // A pipe has no size to check first.
            if (bytes.length > MAX_BYTES) {
                problem = "is past the limit of " + Sizes.format(MAX_BYTES) + "; check the path";
            } else {
                String text = UTF_8.newDecoder().decode(ByteBuffer.wrap(bytes)).toString();
                if (text.indexOf(0) < 0) { // UTF-16 without its mark would pass otherwise.
                    return text.replaceFirst("^\uFEFF+", "");
                }
            }
        } catch (NoSuchFileException _) {
            problem = "does not exist; check the path";
        } catch (IOException e) {
            problem = e instanceof CharacterCodingException ? problem : "cannot be read (" + e + "); check the path";
        }
        throw new TierMemException(Reason.BAD_INPUT, option + " " + file + " " + problem);
    }
}
