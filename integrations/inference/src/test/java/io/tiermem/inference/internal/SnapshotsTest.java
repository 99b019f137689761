package io.tiermem.inference.internal;

import static io.tiermem.inference.internal.Snapshots.BLOCK_BYTES;
import static io.tiermem.inference.internal.Snapshots.BLOCK_TOKENS;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.api.KvCache;
import io.tiermem.api.KvCache.BlockCopier;
import io.tiermem.api.TieredMemory;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;
import java.util.zip.ZipEntry;
import java.util.zip.ZipInputStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SnapshotsTest {
    private static final int[] TOKENS = {1, 2, 3};
    private static final Audience ALICE = new Audience("alice", 0);
    private static final int THREE_BLOCKS = 2 * BLOCK_BYTES + 5;

    @TempDir
    Path folder;

    private final TieredMemory memory = Stores.memory();
    private BiConsumer<String, Object[]> hook = (_, _) -> {};
    private BlockStore store;
    private Snapshots snapshots;

    @AfterEach
    void close() {
        store.close();
        memory.close();
    }

    /** Its memory holds eight blocks. */
    private KvCache cache() {
        KvCache cache = memory.kvCache(BLOCK_TOKENS, BLOCK_BYTES)
                .memory("2MiB")
                .folder(folder, "64MiB")
                .deadline(Duration.ofSeconds(30))
                .build();
        return Stores.watched(cache, (method, arguments) -> hook.accept(method, arguments));
    }

    private void open() {
        if (store != null) {
            store.close();
        }
        store = Stores.hashed(cache());
        snapshots = new Snapshots(store);
    }

    private static MemorySegment state(int bytes, int seed) {
        byte[] state = new byte[bytes];
        new Random(seed).nextBytes(state);
        return MemorySegment.ofArray(state);
    }

    private void assertHolds(Audience audience, int[] tokens, MemorySegment state) {
        assertThat(snapshots.size(audience, tokens)).hasValue(state.byteSize());
        MemorySegment into = MemorySegment.ofArray(new byte[(int) state.byteSize()]);
        assertThat(snapshots.read(audience, tokens, into)).isTrue();
        assertThat(into.mismatch(state)).isEqualTo(-1);
    }

    private boolean readable() {
        return snapshots.read(ALICE, TOKENS, state(THREE_BLOCKS, 0));
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, BLOCK_BYTES, BLOCK_BYTES + 1, 20 * BLOCK_BYTES - 1})
    void aStateOfAnySizeSurvivesARestart(int bytes) {
        open();
        snapshots.write(ALICE, TOKENS, state(bytes, 1));
        open();
        assertHolds(ALICE, TOKENS, state(bytes, 1));
        assertThat(snapshots.read(ALICE, TOKENS, state(bytes + 1, 0))).isFalse();
        assertThat(snapshots.size(ALICE, new int[] {1, 2})).isEmpty();
        assertThat(snapshots.size(ALICE, new int[] {1, 2, 3, 0})).isEmpty();
    }

    @Test
    void aWholeSnapshotIsNotWrittenAgain() {
        open();
        snapshots.write(ALICE, TOKENS, state(THREE_BLOCKS, 1));
        snapshots.write(ALICE, TOKENS, state(THREE_BLOCKS, 2));
        assertHolds(ALICE, TOKENS, state(THREE_BLOCKS, 1));
        assertThat(store.cache().stats().inMemory()).isEqualTo(4);
    }

    @Test
    void onlyAStateWithinThePublicTokensCrossesTenants() {
        open();
        snapshots.write(new Audience("alice", 2), new int[] {1, 2}, state(10, 1));
        snapshots.write(new Audience("alice", 2), TOKENS, state(10, 2));
        assertHolds(new Audience("bob", 2), new int[] {1, 2}, state(10, 1));
        assertThat(snapshots.size(new Audience("bob", 1), new int[] {1, 2})).isEmpty();
        assertThat(snapshots.size(new Audience("bob", 2), TOKENS)).isEmpty();
        assertThat(snapshots.size(new Audience("bob", 3), TOKENS)).isEmpty();
    }

    /** Writes a snapshot of three blocks as it would be after one of them was evicted, and returns their tokens. */
    private int[] writeWithout(int missing, int seed) {
        List<int[]> bodies = new ArrayList<>();
        hook = (method, arguments) -> {
            if (method.equals("write") && arguments[1] instanceof int[] tokens && tokens.length > BLOCK_TOKENS) {
                bodies.add(tokens);
                if (missing == 0) {
                    arguments[2] = 1;
                } else {
                    arguments[1] = Arrays.copyOf(tokens, missing * BLOCK_TOKENS);
                }
            } else if (method.equals("read") && missing > 0 && (int) arguments[2] == 2 && !bodies.isEmpty()) {
                ((BlockCopier) arguments[3]).copy(2, MemorySegment.NULL); // The writer must think that it is there.
            }
        };
        snapshots.write(ALICE, TOKENS, state(THREE_BLOCKS, seed));
        hook = (_, _) -> {};
        return bodies.getFirst();
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 2})
    void aStateThatDiffersReplacesOneThatLostABlock(int missing) {
        open();
        for (int seed = 1; seed <= 4; seed++) {
            writeWithout(missing, seed);
            assertThat(snapshots.size(ALICE, TOKENS)).hasValue(THREE_BLOCKS);
            assertThat(readable()).isFalse();
        }
        snapshots.write(ALICE, TOKENS, state(THREE_BLOCKS + 1, 11));
        assertHolds(ALICE, TOKENS, state(THREE_BLOCKS + 1, 11));
    }

    @Test
    void anEqualStateFillsTheGap() {
        open();
        writeWithout(2, 1);
        snapshots.write(ALICE, TOKENS, state(THREE_BLOCKS, 1));
        assertHolds(ALICE, TOKENS, state(THREE_BLOCKS, 1));
        assertThat(store.cache().stats().inMemory()).isEqualTo(4);
    }

    @Test
    void whatIsLeftOfABodyIsNeverUsedAgain() {
        open();
        int[] dead = writeWithout(2, 1);
        hook = (method, arguments) -> {
            if (method.equals("read") && Arrays.equals((int[]) arguments[1], dead)) {
                assertThat(arguments[2]).as("the first block asked for").isEqualTo(2);
            }
        };
        assertThat(readable()).isFalse();
        snapshots.write(ALICE, TOKENS, state(THREE_BLOCKS, 2));
        assertThat(readable()).isTrue();
    }

    @Test
    void wrongBytesAreAMiss() {
        open();
        hook = (method, arguments) -> {
            if (method.equals("write") && arguments[3] instanceof BlockCopier copier) {
                arguments[3] = (BlockCopier) (index, block) -> {
                    copier.copy(index, block);
                    if (index == 1) {
                        block.set(JAVA_BYTE, 7, (byte) ~block.get(JAVA_BYTE, 7));
                    }
                };
            }
        };
        snapshots.write(ALICE, TOKENS, state(THREE_BLOCKS, 1));
        assertThat(snapshots.size(ALICE, TOKENS)).isPresent();
        assertThat(readable()).isFalse();
    }

    @Test
    void aSnapshotFromBeforeTheHashSurvivesARestart() {
        var hash = new CompletableFuture<String>();
        store = new BlockStore(cache(), Stores.LAYOUT, Stores.digest(hash::get));
        snapshots = new Snapshots(store);
        snapshots.write(ALICE, TOKENS, state(THREE_BLOCKS, 1));
        assertHolds(ALICE, TOKENS, state(THREE_BLOCKS, 1));
        hash.complete(Stores.DIGEST);
        open();
        assertHolds(ALICE, TOKENS, state(THREE_BLOCKS, 1));
    }

    /** The sample has a public snapshot, and a private one in its second generation. */
    @Test
    void theStoredSampleOfVersionOneIsRead() throws IOException {
        try (var zip = new ZipInputStream(getClass().getResourceAsStream("/snapshots-1.zip"))) {
            for (ZipEntry entry = zip.getNextEntry(); entry != null; entry = zip.getNextEntry()) {
                Files.copy(zip, folder.resolve(entry.getName()));
            }
        }
        open();
        assertHolds(new Audience("bob", 2), new int[] {1, 2}, filled(5, 1));
        assertHolds(ALICE, TOKENS, filled(BLOCK_BYTES + 3, 2));
    }

    private static MemorySegment filled(int bytes, int value) {
        return MemorySegment.ofArray(new byte[bytes]).fill((byte) value);
    }
}
