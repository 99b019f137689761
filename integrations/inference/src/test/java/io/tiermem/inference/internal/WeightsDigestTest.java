package io.tiermem.inference.internal;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.FileTime;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class WeightsDigestTest {
    @TempDir
    Path folder;

    private final AtomicInteger hashes = new AtomicInteger();
    private Path weights;
    private Path memos;

    @BeforeEach
    void writeWeights() throws IOException {
        weights = Files.writeString(folder.resolve("weights"), "one");
        memos = folder.resolve("memos");
    }

    private WeightsDigest start(Callable<String> hash) {
        return WeightsDigest.start(List.of(weights), "kind", hash, memos, Duration.ofMinutes(1));
    }

    private String content() throws IOException {
        hashes.incrementAndGet();
        return Files.readString(weights);
    }

    private String digest() {
        try (WeightsDigest digest = start(this::content)) {
            return digest.await();
        }
    }

    private static void fails(Reason reason, Runnable call) {
        assertThatExceptionOfType(TierMemException.class).isThrownBy(call::run).matches(e -> e.reason() == reason);
    }

    @Test
    void unchangedWeightsAreHashedOnceUnderAnyName() throws IOException {
        assertThat(digest()).isEqualTo("one");
        weights = Files.createSymbolicLink(folder.resolve("link"), weights);
        try (WeightsDigest again = start(this::content)) {
            assertThat(again.now()).contains("one");
        }
        assertThat(hashes).hasValue(1);
        try (var other = WeightsDigest.start(List.of(weights), "other kind", () -> "other", memos, Duration.ZERO)) {
            assertThat(other.await()).isEqualTo("other");
        }
    }

    @Test
    void aWriteIsSeenAtOnceEvenIfItKeepsTheSizeAndTheModificationTime() throws IOException {
        FileTime modified = Files.getLastModifiedTime(weights);
        for (String content : List.of("two", "six", "ten")) {
            Files.setLastModifiedTime(Files.writeString(weights, content), modified);
            assertThat(digest()).isEqualTo(content);
        }
    }

    @Test
    void hashingStartsAfterTheTickOfTheLastChange() {
        FileIdentity file = FileIdentity.of(List.of(weights)).getFirst();
        try (WeightsDigest digest = start(() -> Instant.now().toString())) {
            assertThat(Instant.parse(digest.await())).isAfter(file.changed().plusMillis(10));
        }
        assertThat(new FileIdentity(1, 1, 1, Instant.EPOCH, Instant.ofEpochSecond(5)).tick())
                .isGreaterThan(Duration.ofSeconds(2));
    }

    @Test
    void hashingCanBeForced() {
        assertThat(digest()).isEqualTo("one");
        System.setProperty("tiermem.rehash", "true");
        try (WeightsDigest forced = start(() -> "corrected")) {
            assertThat(forced.await()).isEqualTo("corrected");
        } finally {
            System.clearProperty("tiermem.rehash");
        }
        assertThat(digest()).isEqualTo("corrected");
    }

    @Test
    void weightsThatAreReplacedDuringTheHashHaveNoDigest() {
        try (WeightsDigest digest = start(() -> {
            Files.move(Files.writeString(folder.resolve("new"), "two"), weights, StandardCopyOption.ATOMIC_MOVE);
            return content();
        })) {
            fails(Reason.FILE_CHANGED, digest::await);
            assertThat(digest.now()).isEmpty();
        }
        assertThat(memos).doesNotExist();
    }

    @Test
    void aNewLinkDuringTheHashOnlyKeepsItFromBeingRemembered() {
        try (WeightsDigest digest = start(() -> Files.readString(Files.createLink(folder.resolve("link"), weights)))) {
            assertThat(digest.await()).isEqualTo("one");
        }
        assertThat(memos).doesNotExist();
    }

    @Test
    void aDamagedOrUnwritableMemoCostsOnlyAHash() throws IOException {
        assertThat(digest()).isEqualTo("one");
        Path memo;
        try (Stream<Path> files = Files.list(memos)) {
            memo = files.findFirst().orElseThrow();
        }
        String good = Files.readString(memo);
        List<String> damaged =
                List.of("", good.substring(0, 19), good.replace("\none", "\nonf"), good.replace(" 1\n", " 2\n"));
        for (String content : damaged) {
            Files.writeString(memo, content);
            assertThat(digest()).isEqualTo("one");
            assertThat(memo).hasContent(good);
        }
        memos = memo.resolve("below a file");
        assertThat(digest()).isEqualTo("one");
        assertThat(hashes).hasValue(damaged.size() + 2);
    }

    @Test
    void closingInterruptsTheHashAndWaitsForIt() throws InterruptedException {
        var started = new CountDownLatch(1);
        var ended = new AtomicBoolean();
        WeightsDigest digest = start(() -> {
            try {
                started.countDown();
                new CountDownLatch(1).await();
                return "never";
            } finally {
                ended.set(true);
            }
        });
        started.await();
        Thread.currentThread().interrupt();
        digest.close();
        assertThat(Thread.interrupted()).isTrue();
        assertThat(ended).isTrue();
        fails(Reason.CANCELLED, digest::await);
    }

    @Test
    void aFailedHashIsNotWaitedFor() throws IOException {
        Files.delete(weights);
        try (WeightsDigest digest = start(this::content)) {
            assertThat(digest.soon()).isEmpty();
            fails(Reason.IO, digest::await);
        }
    }

    @Test
    void sha256DependsOnTheBytesOfEachFileAlone() throws IOException {
        // printf one | openssl sha256 -binary | openssl sha256
        assertThat(WeightsDigest.sha256(List.of(Files.copy(weights, folder.resolve("copy")))))
                .isEqualTo("fe8d7a873dc48961a6af334c996b2cb3ce37149d5ce9c9253952a54c6a92c1ad");
        Path large = Files.write(folder.resolve("large"), new byte[600_000]);
        String before = WeightsDigest.sha256(List.of(weights, large));
        assertThat(WeightsDigest.sha256(List.of(large, weights))).isNotEqualTo(before);
        Files.write(large, new byte[600_001]);
        assertThat(WeightsDigest.sha256(List.of(weights, large))).isNotEqualTo(before);
        Thread.currentThread().interrupt();
        fails(Reason.CANCELLED, () -> WeightsDigest.sha256(List.of(large)));
        assertThat(Thread.interrupted()).isTrue();
    }

    @Test
    void memosLieInTheCacheFolder() {
        Map<String, String> user = Map.of("user.home", "/user");
        assertThat(memos(user, Map.of("TIERMEM_CACHE", " "))).isEqualTo("/user/.cache/tiermem/digests");
        assertThat(memos(user, Map.of("HOME", "/h"))).isEqualTo("/h/.cache/tiermem/digests");
        assertThat(memos(user, Map.of("XDG_CACHE_HOME", "/x"))).isEqualTo("/x/tiermem/digests");
        assertThat(memos(user, Map.of("XDG_CACHE_HOME", "/x", "TIERMEM_CACHE", "~/t")))
                .isEqualTo("/user/t/digests");
        assertThat(memos(Map.of("tiermem.digests", "/d"), Map.of("TIERMEM_CACHE", "/t")))
                .isEqualTo("/d");
    }

    private static String memos(Map<String, String> properties, Map<String, String> environment) {
        return DigestMemo.folder(properties::get, environment::get).toString();
    }
}
