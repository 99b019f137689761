package io.tiermem.trace;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import java.io.IOException;
import java.io.Reader;
import java.nio.file.Path;
import java.util.Locale;

/** Passes a trace's text on, and refuses a line as soon as it is too long, before anything holds all of it. */
final class BoundedLines extends Reader {
    private final Reader text;
    private final Path path;
    private final int longestLine;
    private long line = 1;
    private int column;
    private char previous;

    BoundedLines(Reader text, Path path, int longestLine) {
        this.text = text;
        this.path = path;
        this.longestLine = longestLine;
    }

    @Override
    public int read(char[] buffer, int offset, int length) throws IOException {
        int count = text.read(buffer, offset, length);
        for (int i = offset; i < offset + count; i++) {
            char next = buffer[i];
            if (next == '\r' || next == '\n') {
                line += next == '\n' && previous == '\r' ? 0 : 1;
                column = 0;
            } else if (++column > longestLine) {
                throw new TierMemException(
                        Reason.BAD_INPUT,
                        String.format(
                                Locale.ROOT,
                                "%s, line %d: it is past the limit of %,d characters; give each record its own line",
                                path,
                                line,
                                longestLine));
            }
            previous = next;
        }
        return count;
    }

    @Override
    public void close() throws IOException {
        text.close();
    }
}
