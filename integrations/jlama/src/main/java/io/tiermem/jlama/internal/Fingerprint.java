package io.tiermem.jlama.internal;

import com.google.common.hash.HashCode;
import com.google.common.hash.Hasher;
import com.google.common.hash.Hashing;
import io.tiermem.api.Lease;
import io.tiermem.api.Range;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.TieredMemory;
import io.tiermem.inference.internal.WeightsDigest;
import io.tiermem.models.ModelFiles;
import io.tiermem.models.Tensor;
import java.nio.charset.StandardCharsets;

/**
 * A SHA-256 tree over a model's configuration and every byte of its tensors. File names, sizes and times have no part
 * in it. It reads through leases, so it sees the bytes that the engine will, and leaves them resident if they fit.
 * It runs beside the model's passes, so it takes one thread and holds one page at a time.
 */
final class Fingerprint {
    /** The size of a leaf. Changing it changes every fingerprint. */
    private static final long PIECE = 2 << 20;

    private static final long READ_AHEAD = 4 * PIECE;

    private Fingerprint() {}

    /** Recalls the fingerprint, or starts to take it in the background. */
    static WeightsDigest start(TieredMemory memory, ModelFiles files, String configuration) {
        String kind = "jlama " + Hashing.sha256().hashString(configuration, StandardCharsets.UTF_8);
        return WeightsDigest.start(files.files(), kind, () -> of(memory, files, configuration));
    }

    static String of(TieredMemory memory, ModelFiles files, String configuration) throws InterruptedException {
        Hasher root = Hashing.sha256().newHasher();
        add(root, configuration);
        for (Tensor tensor : files.tensors()) {
            add(root, tensor.name());
            add(root, tensor.dtype() + tensor.shape());
        }
        for (Tensor tensor : files.tensors()) {
            long size = tensor.range().byteSize();
            for (long offset = 0; offset < size; offset += PIECE) {
                root.putBytes(leaf(memory, tensor, offset, Math.min(offset + PIECE, size))
                        .asBytes());
            }
        }
        return root.hash().toString();
    }

    private static void add(Hasher hasher, String text) {
        hasher.putInt(text.length()).putString(text, StandardCharsets.UTF_8);
    }

    private static HashCode leaf(TieredMemory memory, Tensor tensor, long start, long end) throws InterruptedException {
        Hasher leaf = Hashing.sha256().newHasher();
        Range bytes = tensor.range();
        for (long from = start, to; from < end; from = to) {
            long inPage = (tensor.segment().address() + from) % TieredMemory.PAGE_SIZE;
            to = Math.min(end, from + TieredMemory.PAGE_SIZE - inPage);
            try (Lease lease = lease(memory, bytes.slice(from, to - from))) {
                if (from == start && end < bytes.byteSize()) {
                    memory.prefetch(bytes.slice(end, Math.min(READ_AHEAD, bytes.byteSize() - end)));
                }
                leaf.putBytes(lease.buffer());
            }
        }
        return leaf.hash();
    }

    /** Waits for as long as passes hold all the memory. */
    private static Lease lease(TieredMemory memory, Range page) throws InterruptedException {
        while (!Thread.interrupted()) {
            try {
                return memory.lease(page);
            } catch (TierMemException e) {
                if (e.reason() != Reason.TIMEOUT && e.reason() != Reason.CANCELLED) {
                    throw e;
                }
            }
        }
        throw new InterruptedException("the model closed before its weights were hashed");
    }
}
