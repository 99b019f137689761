package io.tiermem.shim;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.abort;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.tiermem.api.TierMemException;
import io.tiermem.api.spi.Folder;
import io.tiermem.shim.Libc.Function;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

@EnabledOnOs(OS.LINUX)
class RingTest {
    static final int ROW = 100;
    static final int PR_SET_SECCOMP = 22;
    static final int PR_SET_NO_NEW_PRIVS = 38;
    static final int MODE_FILTER = 2;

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

    static Ring openOrSkip() {
        try {
            return Ring.open();
        } catch (TierMemException e) {
            return abort("this host refuses io_uring: " + e.getMessage());
        }
    }

    /** Runs a task on a new thread, to which a seccomp filter denies one system call, as a container would. */
    static void denying(int systemCall, Runnable task) throws InterruptedException, ExecutionException {
        var filtered = new FutureTask<>(() -> {
            try (Arena arena = Arena.ofConfined()) {
                // Load the call's number. If it is the one, return EPERM, and otherwise allow the call.
                MemorySegment steps = arena.allocateFrom(
                        JAVA_INT, 0x20, 0, 0x01000015, systemCall, 6, 0x50000 | Libc.EPERM, 6, 0x7fff0000);
                MemorySegment program = arena.allocateFrom(JAVA_LONG, 4, steps.address());
                int prctl = System.getProperty("os.arch").equals("aarch64") ? 167 : 157;
                if (Libc.call(Function.SYSCALL, prctl, PR_SET_NO_NEW_PRIVS, 1) < 0
                        || Libc.call(Function.SYSCALL, prctl, PR_SET_SECCOMP, MODE_FILTER, program.address()) < 0) {
                    return false;
                }
            }
            task.run();
            return true;
        });
        Thread.ofPlatform().start(filtered);
        assumeTrue(filtered.get(), "this host has no seccomp filters");
    }

    @Test
    void answersEachReadOfEveryBatch() {
        Ring ring = openOrSkip();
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
    void aBatchIsReadEvenIfRingsCannotBeMade() throws Exception {
        denying(Ring.SYS_SETUP, this::assertFallsBack);
    }

    @Test
    void aBatchIsReadEvenIfRingsCannotBeUsed() throws Exception {
        denying(Ring.SYS_ENTER, this::assertFallsBack);
    }

    void assertFallsBack() {
        assertThatThrownBy(Ring::open).hasMessageContaining("seccomp");
        var fallbacks = new Fallbacks(true);
        try (var folder = new LockedFolder(path.getParent(), fallbacks, false)) {
            Folder.File file = folder.open(path.getFileName().toString(), false);
            long[] offsets = {5, 70_000, bytes.length - ROW};
            List<MemorySegment> rows = rows(offsets.length);
            file.readAll(offsets, rows);
            assertRows(offsets, rows);
            assertThat(file.readsAtOnce()).isEqualTo(1);
            assertThat(fallbacks.lacks(Rings.IO_URING)).isTrue();
        }
        try (var file = MappedFile.open(path, fallbacks, new Rings(fallbacks), true)) {
            long[] offsets = {5, 70_000, bytes.length - ROW};
            List<MemorySegment> rows = rows(offsets.length);
            assertThat(file.readAll(offsets, rows)).doesNotContain(0);
            assertRows(offsets, rows);
            assertThat(file.readsAtOnce()).isEqualTo(1);
        }
    }
}
