package io.tiermem.cli;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import java.io.IOException;
import java.nio.charset.CharacterCodingException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;

/** Reads a small file of UTF-8 that an option names. */
final class TextFile {
    private TextFile() {}

    /** Returns the text without any byte order mark. */
    static String read(String option, Path file) {
        String problem = "is not UTF-8 text; save it as that";
        try {
            String text = Files.readString(file).replaceFirst("^\uFEFF+", "");
            if (text.indexOf(0) < 0) { // UTF-16 without its mark would pass otherwise.
                return text;
            }
        } catch (NoSuchFileException _) {
            problem = "does not exist; check the path";
        } catch (IOException e) {
            problem = e instanceof CharacterCodingException ? problem : "cannot be read (" + e + "); check the path";
        }
        throw new TierMemException(Reason.BAD_INPUT, option + " " + file + " " + problem);
    }
}
