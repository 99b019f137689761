package io.tiermem.cli.hub;

import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;

import io.tiermem.api.Sizes;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Remedies;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.DigestOutputStream;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;

/** Brings one file into the cache. Its blob appears whole and checked, or not at all; a broken download resumes. */
final class Download {
    /** How many requests in a row may bring the download no further. */
    private static final int ATTEMPTS = 3;

    private final HubHttp hub;
    private final HubCache cache;
    private final RemoteFile file;

    Download(HubHttp hub, HubCache cache, RemoteFile file) {
        this.hub = hub;
        this.cache = cache;
        this.file = file;
    }

    /** @throws IOException if the cache cannot be written */
    void run(Progress.Factory progress) throws IOException {
        Files.createDirectories(cache.lock(file).resolveSibling(""));
        Files.createDirectories(cache.blob(file).resolveSibling(""));
        try (var lockFile = FileChannel.open(cache.lock(file), CREATE, WRITE);
                FileLock _ = lockFile.lock()) {
            Path blob = cache.blob(file);
            if (!Files.exists(blob) || Files.size(blob) != file.size()) {
                Path partial = cache.partialBlob(file);
                complete(partial, progress);
                verify(partial);
                Files.move(partial, blob, ATOMIC_MOVE);
            }
            cache.link(file);
        } catch (UncheckedIOException e) {
            throw new IOException(e.getMessage(), e);
        }
    }

    private void complete(Path partial, Progress.Factory display) throws IOException {
        try (var out = FileChannel.open(partial, CREATE, WRITE)) {
            if (out.size() > file.size()) {
                out.truncate(0);
            }
            requireSpace(partial, file.size() - out.size());
            try (Progress progress = display.start(file.name(), out.size(), file.size())) {
                receiveWithRetries(out, progress);
            }
            out.force(true);
        }
    }

    private void requireSpace(Path partial, long needed) throws IOException {
        long free = Files.getFileStore(partial).getUsableSpace();
        if (free > 0 && free < needed) { // Some network file systems always report 0.
            throw new TierMemException(
                    Reason.NO_CAPACITY,
                    file.name() + " needs " + Sizes.format(needed) + ", but " + partial.getParent() + " has "
                            + Sizes.format(free) + " free; make room or set HF_HOME to another drive");
        }
    }

    private void receiveWithRetries(FileChannel out, Progress progress) throws IOException {
        long furthest = out.size();
        int failures = 0;
        while (out.size() < file.size()) {
            try {
                receive(out, progress);
            } catch (IOException e) {
                failures = out.size() > furthest ? 0 : failures + 1;
                furthest = Math.max(furthest, out.size());
                if (failures == ATTEMPTS) {
                    throw new HubException(
                            "the download of " + file.name() + " stopped at " + Sizes.format(out.size()) + " of "
                                    + Sizes.format(file.size()) + " (" + Hub.explain(e)
                                    + "); " + Remedies.of(e, "run again to resume, or use --model demo"),
                            e);
                }
            }
        }
    }

    /** Throws {@link IOException} for the network, which is worth another try, and its unchecked twin for the disk. */
    private void receive(FileChannel out, Progress progress) throws IOException {
        try (HubHttp.Body body = hub.read(file, out.size())) {
            long position = body.offset();
            out.truncate(position);
            byte[] buffer = new byte[1 << 20];
            for (int count; (count = body.bytes().read(buffer)) >= 0; position += count) {
                if (position + count > file.size()) {
                    out.truncate(0);
                    throw damaged("is longer than the hub said");
                }
                write(out, ByteBuffer.wrap(buffer, 0, count), position);
                progress.reached(position + count);
            }
            if (position < file.size()) {
                throw new IOException("the connection closed early");
            }
        }
    }

    private static void write(FileChannel out, ByteBuffer bytes, long position) {
        try {
            while (bytes.hasRemaining()) {
                out.write(bytes, position + bytes.position());
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e.getMessage(), e);
        }
    }

    private void verify(Path partial) throws IOException {
        if (file.sha256().isPresent() && !file.sha256().get().equals(sha256(partial))) {
            Files.delete(partial);
            throw damaged("does not have the SHA-256 that the hub gave");
        }
    }

    private HubException damaged(String how) {
        return new HubException("the download of " + file.name() + " " + how + " and was discarded; run again");
    }

    private static String sha256(Path path) throws IOException {
        try (InputStream in = Files.newInputStream(path)) {
            MessageDigest digest = MessageDigest.getInstance("SHA-256");
            in.transferTo(new DigestOutputStream(OutputStream.nullOutputStream(), digest));
            return HexFormat.of().formatHex(digest.digest());
        } catch (NoSuchAlgorithmException e) {
            throw new AssertionError("every JDK has SHA-256", e);
        }
    }
}
