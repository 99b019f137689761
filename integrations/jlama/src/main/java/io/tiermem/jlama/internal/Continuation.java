package io.tiermem.jlama.internal;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.jlama.internal.RunningMemory.Share;
import org.jspecify.annotations.Nullable;

/**
 * The loop that answers one call, on one thread. It restores what the cache has, computes the rest a pass at a time, and
 * saves what it has computed when the call ends, is cancelled or is parked.
 */
final class Continuation {
    /** The tokens in a pass while others wait for their turn. It is a multiple of the {@linkplain WholeTiles tiles}. */
    static final int SHARED_CHUNK = 60;

    private final Call call;
    private final Share share;
    private final Footprint footprint;
    private final @Nullable ModelCache cache;
    private boolean started;

    /** The whole blocks that have come from the cache, or gone to it. */
    private int savedBlocks;

    Continuation(Call call, Share share, Footprint footprint, @Nullable ModelCache cache) {
        this.call = call;
        this.share = share;
        this.footprint = footprint;
        this.cache = cache;
    }

    /** Continues the call in an empty sequence. Returns true if it has stopped early, to give its memory to others. */
    boolean run(Sequence sequence) {
        sequence.abandonPassesUnless(call::wantsMore);
        boolean parks = false;
        try {
            if (started) {
                restore(sequence, call.length());
            } else {
                started = true;
                start(sequence);
            }
            while (call.wantsMore() && !parks) {
                int from = sequence.length();
                int to = Math.min(call.length(), from + (share.alone() ? WholeTiles.MAX_BATCH : SHARED_CHUNK));
                share.use(footprint.of(call.length(), to - from));
                parks = share.mustPark();
                if (!parks) {
                    step(sequence, to);
                }
            }
        } catch (TierMemException e) {
            if (e.reason() != Reason.CANCELLED || call.wantsMore()) {
                throw e;
            }
        }
        if (parks || sequence.length() / BlockLayout.TOKENS > savedBlocks) {
            save(sequence);
        }
        return parks;
    }

    /** A prompt that returns unchanged gets its first token from the cached state, before its keys and values move. */
    private void start(Sequence sequence) {
        int found = 0;
        try {
            if (cache != null && cache.restoreState(call.audience(), call.tokens(0, call.length()), sequence)) {
                found = call.promptLength();
                call.accept(call.choose(sequence, new int[0]));
            }
            if (call.wantsMore()) {
                restore(sequence, call.promptLength());
                found = sequence.length();
            }
        } finally {
            call.foundInCache(found);
        }
    }

    private void restore(Sequence sequence, int tokens) {
        share.use(footprint.of(call.length(), 1));
        if (cache != null) {
            cache.restore(call.audience(), call.tokens(0, tokens), sequence);
        }
        savedBlocks = sequence.length() / BlockLayout.TOKENS;
    }

    /** Computes the tokens up to a position and, if there are no more, the one that follows. */
    private void step(Sequence sequence, int to) {
        int[] lacking = call.tokens(sequence.length(), to);
        int token;
        try {
            if (to < call.length()) {
                sequence.append(lacking);
                return;
            }
            token = call.choose(sequence, lacking);
        } catch (TierMemException e) {
            // Others may hold more of the budget than is known here. The weights come first, so the pass runs again.
            if ((e.reason() == Reason.NO_CAPACITY || e.reason() == Reason.TIMEOUT) && share.makeWayForWeights()) {
                return;
            }
            throw e;
        }
        try {
            call.accept(token);
        } catch (Throwable fromCallback) {
            save(sequence);
            throw fromCallback;
        }
        // The prompt is saved at once, for others that share it, but does not delay the first token.
        if (to == call.promptLength() && lacking.length > 0) {
            save(sequence);
        }
    }

    private void save(Sequence sequence) {
        if (cache != null) {
            boolean closesPrompt = sequence.length() == call.promptLength() && sequence.hasState();
            cache.save(call.audience(), call.tokens(0, sequence.length()), closesPrompt, sequence);
        }
        savedBlocks = sequence.length() / BlockLayout.TOKENS;
    }
}
