package io.tiermem.trace;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Remedies;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.PushbackInputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.zip.GZIPInputStream;

/** Opens a trace, plain or gzipped, as lines of text. */
final class TraceText {
    interface Parser<T> {
        T parse(BufferedReader lines) throws IOException;
    }

    private TraceText() {}

    static <T> T read(Path path, int longestLine, Parser<T> parser) {
        try (InputStream bytes = Files.newInputStream(path);
                var lines = new BufferedReader(new BoundedLines(
                        new InputStreamReader(unzipped(bytes), StandardCharsets.UTF_8), path, longestLine))) {
            return parser.parse(lines);
        } catch (NoSuchFileException e) {
            throw new TierMemException(Reason.BAD_INPUT, "cannot find the trace " + path + "; check the path", e);
        } catch (IOException e) {
            throw new TierMemException(
                    Reason.IO,
                    "cannot read the trace " + path + " (" + e + "); "
                            + Remedies.of(e, "give a whole, readable file, plain or gzipped"),
                    e);
        }
    }

    private static InputStream unzipped(InputStream bytes) throws IOException {
        var stream = new PushbackInputStream(bytes, 2);
        byte[] magic = stream.readNBytes(2);
        stream.unread(magic);
        return magic.length == 2 && magic[0] == 0x1f && magic[1] == (byte) 0x8b ? new GZIPInputStream(stream) : stream;
    }
}
