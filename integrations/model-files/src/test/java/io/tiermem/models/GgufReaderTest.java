package io.tiermem.models;

import static io.tiermem.models.TestFiles.assertReadsAs;
import static io.tiermem.models.TestFiles.assertRefused;
import static io.tiermem.models.TestFiles.gguf;
import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.models.TestFiles.Bytes;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class GgufReaderTest {
    private static final int F32 = 0;
    private static final int Q4_0 = 2;
    private static final int UINT32 = 4;

    @TempDir
    Path dir;

    private Path file(Bytes header) throws IOException {
        return TestFiles.extend(header.pad().writeTo(dir.resolve("blob")), 256);
    }

    @Test
    void readsVersionTwo() throws Exception {
        byte[] bytes = TestFiles.fixtureBytes("gguf-types/model.gguf");
        bytes[4] = 2;
        assertReadsAs(Files.write(dir.resolve("blob"), bytes), "gguf-types");
    }

    @Test
    void readsAMergedModelAndATypeNewerThanThePythonPackage() throws Exception {
        Path file = file(gguf(1, 1).string("split.count").int32(UINT32).int32(0).tensor("w", 42, 0, 128));
        assertThat(ModelReader.read(file).getFirst().entries())
                .singleElement()
                .returns("Q2_0", Header.Entry::dtype)
                .returns(36L, Header.Entry::byteSize);
    }

    @Test
    void keepsShortMetadata() throws Exception {
        Bytes header = gguf(0, 5);
        header.string("name").int32(8).string("llama");
        header.string("signed").int32(5).int32(-1);
        header.string("heads").int32(9).int32(UINT32).int64(2).int32(0).int32(8);
        header.string("template").int32(8).string("x".repeat(3000));
        header.string("tokens").int32(9).int32(8).int64(1).string("a");

        assertThat(ModelReader.read(file(header)).getFirst().metadata())
                .isEqualTo(Map.of("name", "llama", "signed", -1L, "heads", List.of(0L, 8L)));
    }

    @Test
    void refusesOtherVersionsAndByteOrders() throws Exception {
        assertRefused(file(new Bytes().raw("GGUF").int32(1)), "version 1");
        assertRefused(file(new Bytes().raw("GGUF").int32(4)), "version 4");
        assertRefused(file(new Bytes().raw("GGUF").int32(Integer.reverseBytes(3))), "big-endian");
    }

    @Test
    void refusesBadMetadata() throws Exception {
        assertRefused(file(gguf(0, 1).string("general.alignment").int32(UINT32).int32(0)), "power of two");
        assertRefused(file(gguf(0, 1).string("general.alignment").int32(UINT32).int32(48)), "power of two");
        assertRefused(file(gguf(0, 1).string("split.no").int32(UINT32).int32(1)), "part 2 of 1");
        assertRefused(file(gguf(0, 1).string("key").int32(13)), "unknown value type 13");
    }

    @Test
    void refusesBadTensors() throws Exception {
        assertRefused(file(gguf(1, 0).tensor("w\n", 4, 0, 32)), "'w\\u000a'", "withdrawn type 4");
        assertRefused(file(gguf(1, 0).tensor("w", Q4_0, 0, 16, 2)), "rows", "whole blocks of 32");
        assertRefused(file(gguf(1, 0).tensor("w", F32, 0, 1L << 32, 1L << 32)), "overflows");
        assertRefused(file(gguf(1, 0).tensor("w", F32, Long.MAX_VALUE - 31, 1)), "overflows");
        assertRefused(file(gguf(1, 0).tensor("w", F32, -32, 1)), "negative");
        assertRefused(file(gguf(1, 0).tensor("w", F32, 4, 1)), "not aligned to 32");
        assertRefused(file(gguf(2, 0).tensor("a", F32, 0, 9).tensor("b", F32, 32, 1)), "overlap");
        assertRefused(file(gguf(2, 0).tensor("a", F32, 0, 1).tensor("a", F32, 32, 1)), "twice");
    }
}
