package io.tiermem.shim;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.api.TierMemException;
import io.tiermem.api.extension.Pool;
import java.io.IOException;
import java.io.InputStream;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Arrays;
import java.util.List;
import java.util.ServiceLoader;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@EnabledOnOs(value = OS.LINUX, disabledReason = "a shared pool needs Linux")
class PoolFileTest {
    private static final int BLOCK = 100;

    @TempDir(factory = PoolFolder.class)
    Path folder;

    private Path file() {
        return folder.resolve("kv");
    }

    private PoolBlocks open(int slots) {
        return new PoolBlocks(PoolBlocks.uri(file(), BLOCK, slots), BLOCK);
    }

    /** Tenant 1 has blocks 0 to 2 and tenant 2 an expired one; tenant 3's block lies under a tombstone. */
    private static byte[] sample() throws IOException {
        try (InputStream in = PoolFileTest.class.getResourceAsStream("pool-v1.bin")) {
            return in.readAllBytes();
        }
    }

    @ParameterizedTest
    @CsvSource({
        "shm:/dev/shm/kv, /dev/shm/kv, 0, false",
        "SHM:///a b/c+d%?size=8GiB, /a b/c+d%, 8589934592, false",
        "file://localhost/a%20b%3F?size=1%20MiB, /a b?, 1048576, false",
        "shm:kv, /dev/shm/kv, 0, false",
        "dax:dax9.7, /dev/dax9.7, 0, true",
        "shm:/dev/dax9.7?format=true&size=2M, /dev/dax9.7, 2097152, true"
    })
    void spellings(String text, String path, long size, boolean device) {
        PoolUri uri = PoolUri.parse(text);
        assertThat(List.of(uri.path().toString(), uri.size(), uri.isDevice())).containsExactly(path, size, device);
    }

    @ParameterizedTest
    @CsvSource({
        "shm:, has no path",
        "shm:/FOLDER/kv, names a host",
        "shm:FOLDER/a%00, bad path",
        "shm:FOLDER/kv?sise=1G, takes only size",
        "shm:FOLDER/kv?size=big, not a size",
        "shm:FOLDER/kv?size=0, no room for a block",
        "shm:FOLDER/kv?size=50TiB, cannot reserve 50 TiB",
        "shm:FOLDER/kv?format=true, only for devdax",
        "shm:FOLDER, not a regular file",
        "shm:FOLDER/none/kv, a folder that exists",
        "dax:FOLDER/kv, as a pool: it does not exist"
    })
    void whatCanNeverWorkSaysWhyAndIsNotInTheWay(String uri, String why) {
        assertThatThrownBy(() -> new PoolBlocks(uri.replace("FOLDER", folder.toString()), BLOCK))
                .isInstanceOf(TierMemException.class)
                .hasMessageContaining(why);
        open(10).close();
    }

    @Test
    void aNewFileIsPrivateAndWhollyReserved() throws Exception {
        Pool.Provider provider =
                ServiceLoader.load(Pool.Provider.class).findFirst().orElseThrow();
        assertThat(List.of("shm", "file", "dax", "redis"))
                .map(provider::serves)
                .containsExactly(true, true, true, false);
        try (Pool pool = provider.open(file().toUri() + "?size=4MiB", BLOCK)) {
            assertThat(pool).hasToString("file:" + file());
            assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(file())))
                    .isEqualTo("rw-------");
            assertThat(Files.size(file())).isBetween((4L << 20) - 8192, 4L << 20);
            Process stat = new ProcessBuilder("stat", "-c", "%b", file().toString()).start();
            assertThat(Long.parseLong(stat.inputReader(UTF_8).readLine()) * 512)
                    .isGreaterThanOrEqualTo(Files.size(file()));
        }
    }

    @Test
    void version1IsRead() throws IOException {
        Files.write(file(), sample());
        try (var blocks = open(500)) {
            assertThat(blocks.count(1, 0, 4)).isEqualTo(3);
            assertThat(blocks.has(2, 0) || blocks.has(3, 0)).isFalse();
        }
        assertThat(file()).hasBinaryContent(sample());
        byte[] withoutTombstone = sample();
        withoutTombstone[4096] ^= 1;
        Files.write(file(), withoutTombstone);
        try (var blocks = open(500)) {
            assertThat(blocks.has(3, 0)).isTrue();
        }
    }

    @ParameterizedTest
    @CsvSource({
        "0, 1, 100, holds something else",
        "8, 2, 100, version 2",
        "26, 1, 100, damaged",
        "8, 1, 200, blocks have 100 bytes"
    })
    void anythingElseIsRefusedUntouched(int offset, byte value, int blockBytes, String why) throws IOException {
        byte[] bytes = sample();
        bytes[offset] = value;
        Files.write(file(), bytes);
        assertThatThrownBy(() -> new PoolBlocks("shm:" + file(), blockBytes)).hasMessageContaining(why);
        assertThat(file()).hasBinaryContent(bytes);
    }

    /** A killed creator leaves an empty file, a header, or a header and some of the space. */
    @ParameterizedTest
    @CsvSource({"0", "64", "5000"})
    void anUnfinishedFileIsFinished(int length) throws IOException {
        Files.write(file(), Arrays.copyOf(sample(), length));
        try (var blocks = open(20)) {
            blocks.writeAll(1, 0, 10);
            assertThat(blocks.count(1, 0, 10)).isEqualTo(10);
        }
    }

    @Test
    void racingCreatorsOfDifferentSizesMeetInOnePool() throws Exception {
        try (var threads = Executors.newFixedThreadPool(4)) {
            for (int round = 0; round < 40; round++) {
                var start = new CyclicBarrier(4);
                List<Future<Boolean>> creators = IntStream.range(0, 4)
                        .mapToObj(number -> threads.submit(() -> {
                            start.await();
                            try (var blocks = open(100 << number)) {
                                return blocks.write(1, number);
                            }
                        }))
                        .toList();
                for (Future<Boolean> creator : creators) {
                    assertThat(creator.get()).isTrue();
                }
                try (var blocks = open(100)) {
                    assertThat(blocks.count(1, 0, 4)).isEqualTo(4);
                }
                Files.delete(file());
            }
        }
    }

    @Test
    void attachmentsMeetAgainAfterTheFileIsDeletedOrOverwritten() throws Exception {
        try (var first = open(20);
                var second = open(20)) {
            first.writeAll(1, 0, 1);
            Files.delete(file());
            assertThat(second.has(1, 0)).isFalse();
            first.writeAll(1, 1, 2);
            assertThat(second.has(1, 1)).isTrue();

            Files.writeString(file(), "notes");
            assertThatThrownBy(() -> first.write(1, 2)).hasMessageContaining("holds something else");
            assertThat(file()).hasContent("notes");
            Files.delete(file());
            while (first.pool.lookup(List.of()).exceptionally(_ -> -1).join() < 0) {
                Thread.sleep(20);
            }
            first.writeAll(1, 2, 3);
            assertThat(second.has(1, 2)).isTrue();
        }
    }

    @Test
    void cuttingTheFileUnderLoadCostsOnlyHits() throws Exception {
        int block = 300_000;
        var random = new SplittableRandom(6);
        try (var blocks = new PoolBlocks(PoolBlocks.uri(file(), block, 16), block);
                var file = new RandomAccessFile(file().toFile(), "rw")) {
            var cutter = CompletableFuture.runAsync(() -> {
                for (int cut = 0; cut < 150; cut++) {
                    try {
                        Thread.sleep(8);
                        // Never to nothing here, which may rightly put the pool out of reach for a moment.
                        file.setLength(random.nextInt(PoolLayout.LINE, random.nextBoolean() ? 12_000 : 8 * block));
                    } catch (IOException | InterruptedException e) {
                        throw new IllegalStateException(e);
                    }
                }
            });
            for (int number = 0; !cutter.isDone(); number++) {
                try {
                    blocks.write(1, number);
                    blocks.count(1, number - 3, number + 1);
                    if (number % 16 == 0) {
                        blocks.pool.delete(1).join();
                    }
                } catch (CompletionException e) {
                    assertThat(e).cause().hasMessageContaining("keeps being cut");
                }
            }
            cutter.join();
            file.setLength(0);
            blocks.writeAll(2, 0, 10);
            assertThat(blocks.count(2, 0, 10)).isEqualTo(10);
        }
    }
}
