package io.tiermem.models;

import static io.tiermem.models.TestFiles.assertRefused;
import static io.tiermem.models.TestFiles.gguf;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.management.ThreadMXBean;
import io.tiermem.models.TestFiles.Bytes;
import java.io.RandomAccessFile;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class LimitsTest {
    private static final int UINT64 = 10;
    private static final int STRING = 8;
    private static final int ARRAY = 9;

    static Stream<Arguments> excesses() {
        Bytes nested = gguf(0, 1).string("key").int32(ARRAY);
        for (int i = 0; i < 100_000; i++) {
            nested.int32(ARRAY).int64(1);
        }
        String huge = "x".repeat(8 << 20);
        return Stream.of(
                Arguments.of("100 MB", new Bytes().int64(100_000_001).raw("{")),
                Arguments.of("100 MB", new Bytes().int64(1L << 40).raw("{")),
                Arguments.of("100 MB", new Bytes().int64(-1).raw("{")),
                Arguments.of("100 MB", new Bytes().raw("{" + " ".repeat(1000))),
                Arguments.of("1024", new Bytes().string("{\"" + huge + "\":1}")),
                Arguments.of("1024", new Bytes().string("{\"w\":{\"dtype\":\"" + huge + "\"}}")),
                Arguments.of("32", new Bytes().string("{\"__metadata__\":" + "[".repeat(100_000))),
                Arguments.of("32", new Bytes().string("{\"w\":{\"shape\":[" + "1,".repeat(1 << 20) + "1]}}")),
                Arguments.of("1000000", gguf(1L << 40, 0)),
                Arguments.of("100 MB", gguf(0, 1L << 40)),
                Arguments.of("65535", gguf(0, 1).int64(1 << 30)),
                Arguments.of("100 MB", gguf(0, 1).string("key").int32(STRING).int64(-8)),
                Arguments.of(
                        "100 MB",
                        gguf(0, 1).string("key").int32(ARRAY).int32(STRING).int64(1 << 28)),
                Arguments.of(
                        "100 MB",
                        gguf(0, 1).string("key").int32(ARRAY).int32(UINT64).int64(1L << 61)),
                Arguments.of("32", nested),
                Arguments.of("1024", gguf(1, 0).int64(90_000_000)),
                Arguments.of("32", gguf(1, 0).string("w").int32(1 << 30)));
    }

    @Test
    void aValidHeaderIsReadUpToTheLimitAndNotCalledDamagedAboveIt(@TempDir Path dir) throws Exception {
        byte[] json = "{\"w\":{\"dtype\":\"U8\",\"shape\":[1],\"data_offsets\":[0,1]}}".getBytes(UTF_8);
        byte[] spaces = " ".repeat(1_000_000).getBytes(UTF_8);
        Path file = new Bytes().int64(100_000_000).writeTo(dir.resolve("model.safetensors"));
        try (var out = new RandomAccessFile(file.toFile(), "rw")) {
            out.seek(Long.BYTES);
            for (int i = 0; i < 100; i++) {
                out.write(spaces);
            }
            out.write(' '); // The tensor's one byte.
            out.seek(Long.BYTES);
            out.write(json);
            assertThat(SafetensorsReader.read(file).entries()).hasSize(1);

            out.setLength(out.length() + 1);
            out.seek(0);
            out.writeLong(Long.reverseBytes(100_000_001));
        }
        assertThatThrownBy(() -> ModelReader.read(file))
                .hasMessageContainingAll("model.safetensors", "100000001 bytes", "over the limit of 100 MB")
                .hasMessageNotContaining("damaged");
    }

    /** The file is long enough to back most of these claims, so only the limit can refuse them. */
    @ParameterizedTest
    @MethodSource("excesses")
    void refusesAnExcessWithLittleMemory(String limit, Bytes header, @TempDir Path dir) throws Exception {
        Path file = TestFiles.extend(header.writeTo(dir.resolve("blob")), 3L << 30);
        assertRefused(file, "over the limit", limit); // Loads the classes.

        var threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        long before = threads.getCurrentThreadAllocatedBytes();
        assertRefused(file, "over the limit", limit);
        assertThat(threads.getCurrentThreadAllocatedBytes() - before).isLessThan(2 << 20);
    }
}
