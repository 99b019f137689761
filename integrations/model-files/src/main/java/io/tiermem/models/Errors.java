package io.tiermem.models;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Remedies;
import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.Path;

/** Words this module's errors, and keeps each to one line whatever a file or its name holds. */
final class Errors {
    private static final int MAX_QUOTED_CHARS = 120;

    private Errors() {}

    /** The predicate completes a sentence that starts with the path, and ends with the remedy. */
    static TierMemException badInput(Path path, String predicate) {
        return new TierMemException(Reason.BAD_INPUT, oneLine(path + " " + predicate));
    }

    static TierMemException damaged(Path file, String detail) {
        return badInput(file, "is damaged: " + detail + "; download or export it again");
    }

    static TierMemException truncated(Path file, String detail) {
        return badInput(file, "is truncated: " + detail + "; download it again");
    }

    static TierMemException overLimit(Path file, String what, String limit) {
        return badInput(
                file,
                "has " + what + ", over the limit of " + limit + " that tiermem reads; export the model in smaller"
                        + " shards or with less metadata, or download it again if its checksum is wrong");
    }

    static TierMemException unreadable(Path path, IOException cause) {
        return cause instanceof AccessDeniedException
                ? badInput(path, "cannot be read: permission denied; give this user read access")
                : new TierMemException(
                        Reason.IO,
                        oneLine(path + " cannot be read (" + cause + "); "
                                + Remedies.of(cause, "check the path and disk")),
                        cause);
    }

    /** Quotes text that came from a file. */
    static String quote(String text) {
        return "'" + shorten(text) + "'";
    }

    static String shorten(String text) {
        return text.length() <= MAX_QUOTED_CHARS ? text : text.substring(0, MAX_QUOTED_CHARS) + "...";
    }

    /** Escapes whatever could break a line or steer a terminal. */
    static String oneLine(String text) {
        var line = new StringBuilder();
        text.codePoints().forEach(c -> {
            switch (Character.getType(c)) {
                case Character.CONTROL,
                        Character.FORMAT,
                        Character.SURROGATE,
                        Character.LINE_SEPARATOR,
                        Character.PARAGRAPH_SEPARATOR -> line.append("\\u%04x".formatted(c));
                default -> line.appendCodePoint(c);
            }
        });
        return line.toString();
    }
}
