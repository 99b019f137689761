package io.tiermem.inference.internal;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Remedies;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedByInterruptException;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * The digest of a model's weights. It is remembered by the files' identities, so a restart reads nothing; otherwise it is
 * computed in the background. Any thread may use it.
 *
 * <p>The system property {@code tiermem.rehash=true} forces hashing, and {@code tiermem.digests} moves the memos.
 */
public final class WeightsDigest implements AutoCloseable {
    private static final Duration PATIENCE = Duration.ofSeconds(1);
    private static final int READ_BYTES = 256 << 10;

    private final CountDownLatch ended = new CountDownLatch(1);
    private final List<Path> files;
    private final List<FileIdentity> identities;
    private final DigestMemo memo;
    private final long patientUntil;
    private final Thread hasher;
    private volatile @Nullable String digest;
    private volatile @Nullable Throwable failure;
    private volatile boolean closed;

    private WeightsDigest(List<Path> files, String kind, Callable<String> hash, Path memos, Duration patience) {
        this.files = List.copyOf(files);
        identities = FileIdentity.of(files);
        memo = new DigestMemo(memos, kind, identities);
        patientUntil = System.nanoTime() + patience.toNanos();
        hasher = Threads.daemon("tiermem-digest", () -> run(hash));
    }

    /**
     * Recalls the digest of some files, or starts to compute it.
     *
     * @param kind all else that decides the digest, such as the algorithm's name and the model's configuration
     * @param hash computes it, and should end soon when its thread is interrupted
     */
    public static WeightsDigest start(List<Path> files, String kind, Callable<String> hash) {
        return start(files, kind, hash, DigestMemo.folder(System::getProperty, System::getenv), PATIENCE);
    }

    static WeightsDigest start(List<Path> files, String kind, Callable<String> hash, Path memos, Duration patience) {
        var started = new WeightsDigest(files, kind, hash, memos, patience);
        if (!started.identities.isEmpty() && !Boolean.getBoolean("tiermem.rehash")) {
            started.digest = started.memo.read().orElse(null);
        }
        if (started.digest == null) {
            started.hasher.start();
        } else {
            started.ended.countDown();
        }
        return started;
    }

    /** Returns a stand-in for a cache that is memory alone. No other model sees its blocks, so nothing is hashed. */
    static WeightsDigest unneeded() {
        var standIn = new WeightsDigest(List.of(), "", () -> "", Path.of(""), Duration.ZERO);
        standIn.digest = "this model";
        return standIn;
    }

    private void run(Callable<String> hash) {
        try {
            boolean settled = awaitNextTick();
            String result = hash.call();
            List<FileIdentity> after = FileIdentity.of(files);
            if (!withoutChangeTimes(after).equals(withoutChangeTimes(identities))) {
                // The digest may be that of other weights than those the engine computes with.
                throw new TierMemException(
                        Reason.FILE_CHANGED, "The model's files changed while they were hashed; load the model again");
            } else if (settled && after.equals(identities)) {
                memo.write(result);
            }
            digest = result;
        } catch (Exception | Error e) {
            failure = e;
            if (!closed) {
                LoggerFactory.getLogger("io.tiermem")
                        .warn(
                                "Cached conversations will not outlast this process: {}",
                                failed(e).getMessage());
            }
        } finally {
            ended.countDown();
        }
    }

    private static List<FileIdentity> withoutChangeTimes(List<FileIdentity> identities) {
        return identities.stream().map(FileIdentity::withoutChangeTime).toList();
    }

    /** Waits until any further write must move a file's change time, and returns false if that cannot be told. */
    private boolean awaitNextTick() throws InterruptedException {
        for (FileIdentity file : identities) {
            Instant now = Instant.now();
            if (file.changed().isAfter(now.plus(file.tick()))) {
                return false; // Another clock stamped it.
            }
            Thread.sleep(Duration.between(now, file.changed().plus(file.tick())));
        }
        return !identities.isEmpty();
    }

    /** Returns the digest if it is known by now. It never is if hashing has failed. */
    public Optional<String> now() {
        return Optional.ofNullable(digest);
    }

    /** Returns the digest, and waits for it if hashing has only just started. A small model so never does without. */
    Optional<String> soon() {
        if (digest == null) {
            try {
                var _ = ended.await(patientUntil - System.nanoTime(), TimeUnit.NANOSECONDS);
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
            }
        }
        return now();
    }

    /**
     * Waits for the digest.
     *
     * @throws TierMemException if hashing has failed or was ended by {@link #close}, or the thread is interrupted
     */
    public String await() {
        if (digest == null) {
            try {
                ended.await();
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
                throw new TierMemException(
                        Reason.CANCELLED, "The thread was interrupted while it waited for the weights' digest", e);
            }
        }
        return now().orElseThrow(() -> failed(failure));
    }

    private TierMemException failed(@Nullable Throwable cause) {
        if (closed) {
            return new TierMemException(Reason.CANCELLED, "The model was closed before its weights were hashed", cause);
        } else if (cause instanceof TierMemException known) {
            return new TierMemException(known.reason(), String.valueOf(known.getMessage()), cause);
        }
        return new TierMemException(Reason.IO, "Cannot hash the weights (" + cause + "); check their files", cause);
    }

    /** Interrupts the hash, and waits for it to end. */
    @Override
    public void close() {
        closed = true;
        Threads.stop(hasher);
    }

    /**
     * Returns the SHA-256 of the files' SHA-256s, in hexadecimal. Their names have no part in it.
     *
     * @throws TierMemException if a file cannot be read, or the thread is interrupted
     */
    public static String sha256(List<Path> files) {
        var all = new Sha256();
        ByteBuffer buffer = ByteBuffer.allocate(READ_BYTES);
        for (Path file : files) {
            var one = new Sha256();
            try (FileChannel channel = FileChannel.open(file)) {
                while (channel.read(buffer.clear()) >= 0) {
                    one.bytes(buffer.flip());
                }
            } catch (ClosedByInterruptException e) {
                throw new TierMemException(Reason.CANCELLED, "The thread was interrupted while it hashed " + file, e);
            } catch (IOException e) {
                throw new TierMemException(
                        Reason.IO, "Cannot read " + file + " (" + e + "); " + Remedies.of(e, "check the file"), e);
            }
            all.bytes(one.finish());
        }
        return all.hex();
    }
}
