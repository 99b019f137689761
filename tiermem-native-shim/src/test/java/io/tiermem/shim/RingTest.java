package io.tiermem.shim;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.tiermem.shim.Libc.Function;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

@EnabledOnOs(OS.LINUX)
class RingTest {
    static final int ROW = 100;

    final Random random = new Random(1);
    final byte[] bytes = new byte[1 << 20];
    Path path;

    @BeforeEach
    void write(@TempDir Path folder) throws IOException {
        random.nextBytes(bytes);
        path = Files.write(folder.resolve("rows"), bytes);
    }

    static List<MemorySegment> rows(int count) {
        return Stream.generate(() -> Arena.ofAuto().allocate(ROW)).limit(count).toList();
    }

    void assertRows(long[] offsets, List<MemorySegment> rows) {
        for (int i = 0; i < offsets.length; i++) {
            assertThat(rows.get(i).toArray(JAVA_BYTE))
                    .isEqualTo(Arrays.copyOfRange(bytes, (int) offsets[i], (int) offsets[i] + ROW));
        }
    }

    @Test
    void answersEachReadOfEveryBatch() {
        Ring ring = Ring.open();
        assumeTrue(ring != null, "this host refuses io_uring");
        int fd = Libc.call(Function.OPEN, path.toString(), Libc.O_CLOEXEC, 0);
        try {
            assertThat(ring.read(-1, new long[2], rows(2))).containsExactly(-Libc.EBADF, -Libc.EBADF);
            assertThat(ring.read(fd, new long[] {bytes.length - 7, 0, bytes.length}, rows(3)))
                    .containsExactly(7, ROW, 0);
            for (int count = 1; count <= Ring.ENTRIES; count++) {
                long[] offsets = random.longs(count, 0, bytes.length - ROW).toArray();
                List<MemorySegment> rows = rows(count);
                assertThat(ring.read(fd, offsets, rows)).containsOnly(ROW);
                assertRows(offsets, rows);
            }
        } finally {
            Libc.call(Function.CLOSE, fd);
            ring.close();
        }
    }

    @Test
    void aBatchIsReadEvenIfItsRingIsRefused() {
        var rings = new Rings();
        rings.close();
        try (var file = MappedFile.open(path, new Fallbacks(true), rings, true)) {
            long[] offsets = {5, 70_000, bytes.length - ROW};
            List<MemorySegment> rows = rows(offsets.length);
            assertThat(file.readsAtOnce()).isEqualTo(1);
            assertThat(file.readAll(offsets, rows)).doesNotContain(0);
            assertRows(offsets, rows);
        }
    }
}
