package org.example.consumer;

import io.tiermem.api.TierMemException;
import io.tiermem.api.extension.*;
import java.lang.foreign.*;
import java.nio.ByteBuffer;
import java.nio.file.*;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.*;

/** A pool in a shared directory. A block's file holds its checksum, its time of expiry and its bytes. */
public record DirectoryPool(Path directory) implements Pool {
    public CompletableFuture<Integer> lookup(List<BlockKey> chain) {
        return async(() -> (int) chain.stream().map(this::file).takeWhile(Files::exists).count());
    }
    public CompletableFuture<Boolean> read(BlockKey key, MemorySegment into) {
        return async(() -> {
            var stored = ByteBuffer.wrap(Files.exists(file(key)) ? Files.readAllBytes(file(key)) : new byte[0]);
            boolean hit = stored.capacity() == 16 + into.byteSize() && stored.getLong() == checksum(stored)
                    && stored.getLong() > System.currentTimeMillis();
            if (hit) into.asByteBuffer().put(stored);
            return hit;
        });
    }
    public CompletableFuture<Boolean> write(BlockKey key, MemorySegment from, Duration lifetime) {
        return async(() -> {
            long expiry = lifetime == null ? Long.MAX_VALUE : System.currentTimeMillis() + lifetime.toMillis();
            var stored = ByteBuffer.allocate(16 + (int) from.byteSize()).putLong(0).putLong(expiry);
            stored.put(from.asByteBuffer()).putLong(0, checksum(stored));
            Path draft = Files.write(Path.of(file(key) + "." + UUID.randomUUID()), stored.array());
            Files.move(draft, file(key), StandardCopyOption.ATOMIC_MOVE); // No reader sees half of a block.
            return true;
        });
    }
    public CompletableFuture<Void> delete(long tenant) {
        return async(() -> {
            try (var files = Files.newDirectoryStream(directory, "%016x*".formatted(tenant))) {
                for (Path file : files) Files.deleteIfExists(file);
            }
            return null;
        });
    }
    public void close() {} // Calls that are under way end by themselves.

    private Path file(BlockKey key) { return directory.resolve(HexFormat.of().formatHex(key.bytes())); }
    private static long checksum(ByteBuffer stored) {
        var crc = new java.util.zip.CRC32C();
        crc.update(stored.array(), 8, stored.capacity() - 8);
        return crc.getValue();
    }
    private <T> CompletableFuture<T> async(Callable<T> call) {
        return CompletableFuture.supplyAsync(() -> {
            try { return call.call(); } catch (Exception e) {
                throw new TierMemException(TierMemException.Reason.IO, this + " failed: " + e, e);
            }
        }, Thread::startVirtualThread);
    }
}
