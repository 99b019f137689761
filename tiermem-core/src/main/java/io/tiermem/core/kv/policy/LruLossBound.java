package io.tiermem.core.kv.policy;

import java.util.function.IntPredicate;

/**
 * Keeps the policy close to LRU unless leaving it pays. The lead is the hits won over the shadow LRU, less those lost;
 * the credit is that plus a small allowance for each block requested. Only a block that the shadow has and the level
 * has dropped can lose a hit, so one such block for each unit of credit bounds the loss by the allowance, whatever
 * comes next.
 *
 * <p>That alone would forgo much of the gain. So a lead beyond a reserve, which covers the luck of a few requests,
 * allows more of them.
 */
final class LruLossBound {
    private static final double ALLOWANCE = 0.0048;
    private static final int RESERVE_REQUESTS = 2;
    private static final int LEVERAGE = 32;

    private final History history;

    /** Old wins must not pay for a long run of losses. */
    private final double mostCredit;

    private double credit;
    private double lead;
    private long requests;
    private long blocks;

    LruLossBound(History history, long capacity) {
        this.history = history;
        this.mostCredit = 2.0 * capacity + 64;
    }

    /** Scores a request before the history has it. {@code kept} says whether the level had the block at an index. */
    void score(long[] ids, IntPredicate kept) {
        boolean shadowHits = true;
        boolean levelHits = true;
        int won = 0;
        for (int i = 0; i < ids.length && (shadowHits || levelHits); i++) {
            int slot = history.find(ids[i]);
            shadowHits &= history.inShadow(slot);
            // A block of the shadow that left for another reason, such as expiry, would have left an LRU level too.
            levelHits &= history.inShadow(slot) ? !history.isDropped(slot) : kept.test(i);
            won += (levelHits ? 1 : 0) - (shadowHits ? 1 : 0);
        }
        credit = Math.min(credit + won + ALLOWANCE * ids.length, mostCredit);
        // Old losses, which the allowance has paid for, must not hide new wins for good.
        lead = Math.max(Math.min(lead + won, credit), -mostCredit);
        requests++;
        blocks += ids.length;
    }

    /** Returns whether one more block of the shadow may leave out of LRU order. */
    boolean allowsDrop() {
        double reserve = (double) RESERVE_REQUESTS * blocks / Math.max(requests, 1);
        return history.dropped() + 1 < credit + LEVERAGE * Math.max(lead - reserve, 0);
    }
}
