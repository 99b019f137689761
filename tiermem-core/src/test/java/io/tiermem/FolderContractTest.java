package io.tiermem;

import static io.tiermem.api.spi.Folder.ALIGNMENT;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Folder;
import io.tiermem.api.spi.Platform;
import io.tiermem.api.spi.Signal;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What the KV cache relies on in every folder. */
@ParameterizedClass
@EnumSource(Machines.class)
class FolderContractTest {
    @Parameter
    Machines machine;

    @TempDir
    Path temporary;

    Path path;
    Platform platform;
    Folder folder;

    @BeforeEach
    void open() {
        path = temporary.resolve("not/made/yet");
        platform = machine.create().open(machine.settings(temporary));
        folder = platform.folder(path);
    }

    @AfterEach
    void close() {
        if (folder != null) {
            folder.close();
        }
        if (platform != null) {
            platform.close();
        }
    }

    static MemorySegment noise(int byteSize) {
        byte[] bytes = new byte[byteSize];
        new SplittableRandom(byteSize).nextBytes(bytes);
        return Arena.ofAuto().allocate(byteSize, ALIGNMENT).copyFrom(MemorySegment.ofArray(bytes));
    }

    Folder.File fileWith(MemorySegment bytes, boolean direct) {
        Folder.File file = folder.open("a", direct);
        file.resize(bytes.byteSize());
        file.write(0, bytes);
        return file;
    }

    @Test
    void readsFromSeveralOffsetsAtOnceOrThrows() {
        MemorySegment bytes = noise(4 * ALIGNMENT);
        Folder.File file = fileWith(bytes, true);
        List<MemorySegment> into = List.of(noise(ALIGNMENT), noise(2 * ALIGNMENT));
        file.readAll(new long[] {3 * ALIGNMENT, 0}, into);
        assertThat(into.get(0).mismatch(bytes.asSlice(3 * ALIGNMENT))).isEqualTo(-1);
        assertThat(into.get(1).mismatch(bytes.asSlice(0, 2 * ALIGNMENT))).isEqualTo(-1);
        assertThatThrownBy(() -> file.readAll(new long[] {0, 3 * ALIGNMENT}, into))
                .hasMessageContaining(path.toString());
        folder.close();
        assertThatThrownBy(() -> file.readAll(new long[] {0, ALIGNMENT}, into)).isInstanceOf(TierMemException.class);
    }

    static void assertHolds(Folder.File file, MemorySegment expected) {
        assertThat(file.size()).isEqualTo(expected.byteSize());
        MemorySegment found =
                Arena.ofAuto().allocate(expected.byteSize(), ALIGNMENT).fill((byte) 7);
        file.read(0, found);
        assertThat(found.mismatch(expected)).as("the first wrong byte").isEqualTo(-1);
    }

    @Test
    void openMakesAnEmptyFileAndDeleteRemovesIt() {
        assertThat(folder.toString()).contains(path.toString());
        assertThat(folder.names()).isEmpty();
        fileWith(noise(100), false).close();
        assertThat(folder.open("b", true).size()).isZero();
        assertThat(folder.names()).containsExactlyInAnyOrder("a", "b");
        folder.delete("a");
        folder.delete("never made");
        assertThat(folder.names()).containsExactly("b");
        assertThat(folder.open("a", false).size()).isZero();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void whatWasWrittenIsThereForTheNextUser(boolean direct) {
        MemorySegment bytes = noise(3 * ALIGNMENT);
        Folder.File file = fileWith(bytes, direct);
        file.sync();
        file.write(ALIGNMENT, bytes.asSlice(ALIGNMENT, ALIGNMENT).fill((byte) 1));
        folder.close();
        folder = platform.folder(path);
        assertHolds(folder.open("a", direct), bytes);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aFileGrowsWithZerosEvenWhereItWasCut(boolean direct) {
        MemorySegment bytes = noise(3 * ALIGNMENT);
        Folder.File file = fileWith(bytes, direct);
        file.resize(ALIGNMENT);
        assertHolds(file, bytes.asSlice(0, ALIGNMENT));
        file.resize(3 * ALIGNMENT);
        bytes.asSlice(ALIGNMENT).fill((byte) 0);
        assertHolds(file, bytes);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void eraseZerosItsRangeAlone(boolean direct) {
        MemorySegment bytes = noise(4 * ALIGNMENT);
        Folder.File file = fileWith(bytes, direct);
        file.erase(ALIGNMENT, 2 * ALIGNMENT);
        bytes.asSlice(ALIGNMENT, 2 * ALIGNMENT).fill((byte) 0);
        assertHolds(file, bytes);
    }

    @Test
    void aBufferedFileTakesAnyOffsetAndLength() {
        MemorySegment bytes = noise(2 * ALIGNMENT + 5);
        Folder.File file = fileWith(bytes, false);
        file.write(ALIGNMENT - 3, bytes.asSlice(ALIGNMENT - 3, 7).fill((byte) 1));
        file.erase(11, 64);
        bytes.asSlice(11, 64).fill((byte) 0);
        assertHolds(file, bytes);
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2, Folder.MOST_SEGMENTS})
    void gatherAndScatterKeepTheOrderOfTheirSegments(int count) {
        MemorySegment bytes = noise(count * ALIGNMENT);
        List<MemorySegment> pieces = IntStream.range(0, count)
                .mapToObj(index -> bytes.asSlice((long) index * ALIGNMENT, ALIGNMENT))
                .toList()
                .reversed();
        Folder.File file = folder.open("a", true);
        file.resize(ALIGNMENT + bytes.byteSize());
        file.gather(ALIGNMENT, pieces);
        MemorySegment first = Arena.ofAuto().allocate(ALIGNMENT, ALIGNMENT);
        file.read(ALIGNMENT, first);
        assertThat(first.mismatch(pieces.getFirst())).isEqualTo(-1);
        byte[] expected = bytes.toArray(JAVA_BYTE);
        bytes.fill((byte) 0);
        file.scatter(ALIGNMENT, pieces);
        assertThat(bytes.toArray(JAVA_BYTE)).isEqualTo(expected);
    }

    @Test
    void aReadPastTheEndThrows() {
        Folder.File file = fileWith(noise(100), false);
        assertThatThrownBy(() -> file.read(50, noise(51))).hasMessageContaining(path.toString());
        assertThatThrownBy(() -> file.scatter(0, List.of(noise(60), noise(60)))).hasMessageContaining(path.toString());
    }

    @Test
    void oneUserAtATimeHasIt() {
        Runnable assertLocked = () -> assertThatThrownBy(() -> platform.folder(path))
                .isInstanceOfSatisfying(
                        TierMemException.class, e -> assertThat(e.reason()).isEqualTo(Reason.UNAVAILABLE));
        assertLocked.run();
        platform.folder(temporary.resolve("another")).close();
        Folder first = folder;
        first.close();
        folder = platform.folder(path);
        first.close();
        assertLocked.run();
    }

    @Test
    void aClosedFolderChangesNothingUnderTheNextUser() {
        MemorySegment bytes = noise(ALIGNMENT);
        Folder.File stale = fileWith(bytes, false);
        folder.close();
        folder = platform.folder(path);
        Folder.File file = folder.open("a", false);
        List<Runnable> calls = List.of(
                () -> stale.write(0, noise(9)),
                () -> stale.read(0, noise(9)),
                () -> stale.erase(0, 9),
                () -> stale.resize(0),
                stale::sync);
        for (Runnable call : calls) {
            assertThatThrownBy(call::run).isInstanceOf(TierMemException.class);
        }
        assertHolds(file, bytes);
    }

    @Test
    void itOutlivesItsPlatform() {
        platform.close();
        platform = null;
        assertHolds(fileWith(noise(100), false), noise(100));
    }

    /** A job that never ran would keep its frame for ever. */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void everyJobRunsLaterEvenAfterTheClose(boolean closed) throws InterruptedException {
        if (closed) {
            folder.close();
        }
        Signal done = platform.newSignal();
        var left = new AtomicInteger(2 * Folder.QUEUE_DEPTH);
        ScopedValue<Boolean> submitting = ScopedValue.newInstance();
        Runnable job = () -> {
            if (!submitting.isBound() && left.decrementAndGet() == 0) {
                done.fire();
            }
        };
        ScopedValue.where(submitting, true).run(() -> {
            for (int index = 0; index < 2 * Folder.QUEUE_DEPTH; index++) {
                folder.submit(ALIGNMENT, index % 2 == 0, job);
            }
        });
        done.await(TimeUnit.MINUTES.toNanos(1));
        assertThat(left).hasValue(0);
    }
}
