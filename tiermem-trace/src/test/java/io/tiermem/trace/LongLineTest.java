package io.tiermem.trace;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.api.TierMemException;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class LongLineTest {
    private static final String REQUEST = "{\"hash_ids\": [1]}";

    @TempDir
    Path folder;

    @Test
    void aRequestMayReachTheLimit() throws IOException {
        String longest = REQUEST + " ".repeat(10_000_000 - REQUEST.length());
        assertThat(TraceFile.read(Files.writeString(folder.resolve("trace"), longest + "\r\n" + REQUEST)))
                .hasSize(2);
    }

    @Test
    void aLongerRequestIsRefusedBeforeItIsHeld() throws IOException {
        Path file = endingInHugeLine(REQUEST + "\r\n\n");
        assertThatThrownBy(() -> TraceFile.read(file))
                .isInstanceOf(TierMemException.class)
                .hasMessageContainingAll(file + ", line 3", "limit of 10,000,000 characters");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            ''                                   | 1
            token,layer,expert,bytes/            | 2
            token,layer,expert,bytes/0,0,0,1/0,  | 3
            token,layer,expert,bytes/0,0,0,1/0," | 3
            """)
    void aLongRowOfRoutingIsRefusedWhereverItIs(String start, int line) throws IOException {
        Path file = endingInHugeLine(start.replace('/', '\n') + "1".repeat(1_000_001));
        assertThatThrownBy(() -> RoutingFile.read(file))
                .isInstanceOf(TierMemException.class)
                .hasMessageContainingAll(file + ", line " + line, "limit of 1,000,000 characters");
    }

    /** The line is longer than a string can be, and takes no disk space. */
    private Path endingInHugeLine(String start) throws IOException {
        Path file = Files.writeString(folder.resolve("trace"), start);
        try (var out = new RandomAccessFile(file.toFile(), "rw")) {
            out.setLength(3L << 30);
        }
        return file;
    }
}
