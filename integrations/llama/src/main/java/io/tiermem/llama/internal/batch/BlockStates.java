package io.tiermem.llama.internal.batch;

import static io.tiermem.llama.internal.batch.Contexts.BLOCK_TOKENS;
import static io.tiermem.llama.internal.batch.Contexts.TRANSFER_SEQUENCE;

import io.tiermem.api.KvCache;
import io.tiermem.inference.internal.BlockStore;
import io.tiermem.inference.internal.Job;
import io.tiermem.llama.internal.ffi.LlamaContext;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.function.Consumer;

/**
 * Caches an attention-only model's state in blocks. A block is llama.cpp's own saved state of a sequence that has just
 * that block's tokens, so nothing here depends on its format.
 *
 * <p>A prompt is also cached with its last, partial block and then its logits. Their keys are filled up with a token
 * that no model has. A prompt that returns unchanged so needs no step for its first token, and gives the same answer to
 * the bit. A parked conversation keeps its partial block for the same reason.
 */
final class BlockStates implements StateStore {
    private static final int FILLER = -1;

    private final BlockStore store;
    private final long blockBytes;

    BlockStates(BlockStore store) {
        this.store = store;
        blockBytes = store.cache().blockBytes();
    }

    @Override
    public void prefetch(Job job) {
        store.prefetch(job.audience(), job.tokens(0, job.promptLength()));
    }

    @Override
    public int restore(LlamaContext context, Conversation conversation, Consumer<MemorySegment> onLogits) {
        Job job = conversation.job;
        int length = conversation.computed > 0 ? conversation.computed : job.length();
        boolean withLogits = length == job.length();
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment logits = arena.allocate(withLogits ? context.logitsBytes() : 0);
            int[] key = key(job, length, logits);
            var reader = new Reader(context, conversation.sequence, length, logits);
            var _ = store.read(job.audience(), key, reader);
            if (withLogits && reader.blocks == key.length / BLOCK_TOKENS) {
                onLogits.accept(logits);
                return length;
            }
            int found = Math.min(reader.blocks * BLOCK_TOKENS, withLogits ? length - 1 : length);
            context.truncate(conversation.sequence, found);
            return found;
        }
    }

    /** Takes blocks until llama.cpp refuses one. */
    private final class Reader implements KvCache.BlockCopier {
        private final LlamaContext context;
        private final int sequence;
        private final int length;
        private final MemorySegment logits;
        int blocks;

        Reader(LlamaContext context, int sequence, int length, MemorySegment logits) {
            this.context = context;
            this.sequence = sequence;
            this.length = length;
            this.logits = logits;
        }

        @Override
        public void copy(int index, MemorySegment block) {
            if (index != blocks) {
                return;
            } else if (index >= blocksOf(length)) {
                MemorySegment part = part(logits, index - blocksOf(length));
                part.copyFrom(block.asSlice(0, part.byteSize()));
                blocks++;
            } else if (context.restoreState(TRANSFER_SEQUENCE, block)) {
                context.share(TRANSFER_SEQUENCE, sequence, 0, length);
                context.truncate(TRANSFER_SEQUENCE, 0);
                blocks++;
            }
        }
    }

    @Override
    public void savePrompt(LlamaContext context, Conversation conversation, MemorySegment logits) {
        save(context, conversation, conversation.computed, logits);
    }

    @Override
    public void saveLeaving(LlamaContext context, Conversation conversation, boolean parked) {
        int computed = conversation.computed;
        save(context, conversation, parked ? computed : computed - computed % BLOCK_TOKENS, MemorySegment.NULL);
    }

    private void save(LlamaContext context, Conversation conversation, int length, MemorySegment logits) {
        store.write(conversation.job.audience(), key(conversation.job, length, logits), (index, block) -> {
            long used;
            if (index >= blocksOf(length)) {
                MemorySegment part = part(logits, index - blocksOf(length));
                block.copyFrom(part);
                used = part.byteSize();
            } else {
                context.share(
                        conversation.sequence, TRANSFER_SEQUENCE, index * BLOCK_TOKENS, (index + 1) * BLOCK_TOKENS);
                used = context.saveState(TRANSFER_SEQUENCE, block);
                context.truncate(TRANSFER_SEQUENCE, 0);
            }
            block.asSlice(used).fill((byte) 0);
        });
        store.flushSoon();
    }

    /** Returns a request's first tokens, filled up to whole blocks and then to those that some logits take. */
    private int[] key(Job job, int length, MemorySegment logits) {
        int blocks = blocksOf(length) + (int) Math.ceilDiv(logits.byteSize(), blockBytes);
        int[] key = Arrays.copyOf(job.tokens(0, length), blocks * BLOCK_TOKENS);
        Arrays.fill(key, length, key.length, FILLER);
        return key;
    }

    private static int blocksOf(int tokens) {
        return Math.ceilDiv(tokens, BLOCK_TOKENS);
    }

    /** Returns the logits that go into one of their blocks. */
    private MemorySegment part(MemorySegment logits, int index) {
        return logits.asSlice(index * blockBytes, Math.min(blockBytes, logits.byteSize() - index * blockBytes));
    }
}
