package io.tiermem.shim;

import static io.tiermem.shim.PoolBlocks.chain;
import static io.tiermem.shim.PoolBlocks.key;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.api.TierMemException;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

@EnabledOnOs(value = OS.LINUX, disabledReason = "a shared pool needs Linux")
class SharedPoolTest {
    private static final int BLOCK = 1001;

    @TempDir(factory = PoolFolder.class)
    Path folder;

    private String uri(int slots) {
        return PoolBlocks.uri(folder.resolve("kv"), BLOCK, slots);
    }

    private PoolBlocks open(int slots) {
        return new PoolBlocks(uri(slots), BLOCK);
    }

    private long published() {
        PoolMemory memory = PoolBlocks.stalled(uri(1), BLOCK);
        long count = IntStream.range(0, memory.layout().slots())
                .mapToObj(new PoolSlots(memory)::entry)
                .filter(Objects::nonNull)
                .count();
        memory.leave();
        return count;
    }

    private boolean fileHolds(MemorySegment block) throws IOException {
        return Files.readString(folder.resolve("kv"), ISO_8859_1)
                .contains(new String(block.toArray(JAVA_BYTE), ISO_8859_1));
    }

    @Test
    void aLoneWriterFillsThePoolAndThenTheOldestGo() {
        try (var blocks = open(1003)) {
            blocks.writeAll(1, 0, 900);
            assertThat(blocks.pool.lookup(chain(1, 900)).join()).isEqualTo(900);
            blocks.writeAll(1, 900, 3000);
            assertThat(published()).isEqualTo(1003);
            assertThat(blocks.count(1, 2200, 3000)).isEqualTo(800);
            assertThat(blocks.count(1, 0, 1500)).isZero();
        }
    }

    @Test
    void racingWritersStoreABlockOnceAndWhole() {
        try (var first = open(2000);
                var second = open(2000)) {
            MemorySegment found = Arena.ofAuto().allocate(BLOCK);
            for (int number = 0; number < 500; number++) {
                Duration lifetime = number % 2 == 0 ? null : Duration.ofHours(1);
                var one = first.pool.write(key(1, number), first.block(1, number), lifetime);
                var other = second.pool.write(key(1, number), second.block(2, number), lifetime);
                assertThat(one.join() && other.join()).isTrue();
                assertThat(first.pool.read(key(1, number), found).join()).isTrue();
                assertThat(List.of(found.mismatch(first.block(1, number)), found.mismatch(second.block(2, number))))
                        .contains(-1L);
            }
            assertThat(published()).isEqualTo(500);
        }
    }

    @Test
    void theLastWritersLifetimeCounts() throws InterruptedException {
        try (var blocks = open(20)) {
            blocks.write(1, 0);
            blocks.write(1, 0, Duration.ofMillis(5));
            blocks.write(1, 1, Duration.ofMillis(5));
            blocks.write(1, 1, Duration.ofSeconds(Long.MAX_VALUE));
            assertThat(blocks.write(1, 2, Duration.ZERO)).isFalse();
            Thread.sleep(10);
            assertThat(blocks.pool.lookup(chain(1, 1)).join()).isZero();
            assertThat(List.of(blocks.has(1, 0), blocks.has(1, 1), blocks.has(1, 2)))
                    .containsExactly(false, true, false);
        }
    }

    @Test
    void deleteErasesEveryCopyOfOneTenantsBytes() throws IOException {
        try (var writer = open(100);
                var deleter = open(100)) {
            writer.writeAll(1, 0, 20);
            writer.writeAll(2, 0, 20);
            writer.write(1, 0, Duration.ofHours(1));
            assertThat(fileHolds(writer.block(1, 0))).isTrue();
            deleter.pool.delete(1).join();
            assertThat(writer.count(1, 0, 20)).isZero();
            assertThat(writer.count(2, 0, 20)).isEqualTo(20);
            for (int number = 0; number < 20; number++) {
                assertThat(fileHolds(writer.block(1, number))).isFalse();
            }
        }
    }

    @Test
    void tombstonesHideWhatIsHeldAndAreReusedOnlyWhenTheyHideNothing() throws IOException {
        int tenants = PoolLayout.TOMBSTONES + 1;
        try (var blocks = open(200)) {
            IntStream.rangeClosed(1, tenants).forEach(tenant -> blocks.writeAll(tenant, 0, 1));
            PoolMemory stalled = PoolBlocks.stalled(uri(200), BLOCK);
            for (int part = 0; part < stalled.layout().parts(); part++) {
                assertThat(stalled.claim(PoolLayout.part(part))).isTrue();
            }
            assertThat(blocks.write(1, 1)).isFalse();
            IntStream.range(1, tenants)
                    .forEach(tenant -> blocks.pool.delete(tenant).join());
            assertThat(blocks.pool
                            .delete(tenants)
                            .handle((_, failure) -> failure)
                            .join())
                    .isInstanceOf(TierMemException.class)
                    .hasMessageContaining("stopped processes");
            assertThat(IntStream.rangeClosed(1, tenants).filter(tenant -> blocks.has(tenant, 0)))
                    .containsExactly(tenants);
            stalled.leave();

            blocks.writeAll(1, 1, 2);
            assertThat(blocks.count(1, 0, 2)).isEqualTo(1);
            blocks.pool.delete(tenants).join();
            assertThat(published()).isEqualTo(1);
            assertThat(fileHolds(blocks.block(7, 0))).isFalse();

            stalled = PoolBlocks.stalled(uri(200), BLOCK);
            for (int part = 0; part < stalled.layout().parts(); part++) {
                stalled.claim(PoolLayout.part(part));
            }
            blocks.pool.delete(1).join();
            assertThat(blocks.has(1, 1)).isFalse();
            stalled.leave();
        }
    }

    @Test
    void garbageIsAMissAndAWriteHealsIt() {
        var random = new SplittableRandom(6);
        try (var blocks = open(21)) {
            PoolMemory memory = PoolBlocks.stalled(uri(21), BLOCK);
            MemorySegment bytes = memory.bytes();
            long directoryEnd = PoolLayout.part(memory.layout().parts());
            long misses = 0;
            for (int round = 0; round < 300; round++) {
                blocks.writeAll(1, 0, 10);
                assertThat(blocks.count(1, 0, 10)).isEqualTo(10);
                for (int blow = 0; blow < 20; blow++) {
                    long at = switch (random.nextInt(3)) {
                        case 0 -> random.nextLong(PoolLayout.LINE, bytes.byteSize() - PoolLayout.LINE);
                        case 1 -> random.nextLong(PoolLayout.tombstone(0), directoryEnd);
                        default -> random.nextLong(PoolLayout.part(0), directoryEnd);
                    };
                    switch (random.nextInt(4)) {
                        case 0 -> bytes.set(JAVA_BYTE, at, (byte) (bytes.get(JAVA_BYTE, at) ^ 1 << random.nextInt(8)));
                        case 1 -> bytes.set(JAVA_LONG, at & -8, random.nextLong());
                        case 2 -> bytes.asSlice(at, PoolLayout.LINE).fill((byte) -random.nextInt(2));
                        default ->
                            MemorySegment.copy(
                                    bytes,
                                    PoolLayout.entry(random.nextInt(21)),
                                    bytes,
                                    at & -PoolLayout.LINE,
                                    PoolLayout.LINE);
                    }
                }
                misses += 10 - blocks.count(1, 0, 10);
                assertThat(blocks.pool.lookup(chain(2, 10)).join()).isZero();
                if (round % 10 == 0) {
                    blocks.pool.delete(1).join();
                    assertThat(blocks.count(1, 0, 10)).isZero();
                }
            }
            assertThat(misses).isGreaterThan(300);
            memory.leave();
        }
    }

    @Test
    void closeLetsGoOfTheFile() throws IOException {
        var blocks = open(20);
        MemorySegment block = blocks.block(1, 0);
        var writes = IntStream.range(0, 1000)
                .mapToObj(number -> blocks.pool.write(key(1, number), block, null))
                .toList();
        blocks.close();
        blocks.close();
        writes.forEach(write -> write.exceptionally(_ -> false).join());
        assertThatThrownBy(() -> blocks.has(1, 0)).hasMessageContaining("is closed");
        assertThat(Files.readString(Path.of("/proc/self/maps"))).doesNotContain(folder.toString());
    }
}
