package io.tiermem.inference.internal;

import io.tiermem.api.KvIdentity;
import java.util.Arrays;

/**
 * The blocks of some tokens that lie under one identity.
 *
 * @param tokens those of all blocks from the start; nobody changes them
 * @param first the first block that belongs to the identity
 */
@SuppressWarnings("ArrayRecordComponent") // Chains are compared by covers alone.
record Chain(KvIdentity identity, int[] tokens, int first) {
    /** Returns whether it has every block of another. */
    boolean covers(Chain other) {
        int length = other.tokens.length;
        return identity.equals(other.identity)
                && first <= other.first
                && length <= tokens.length
                && Arrays.equals(tokens, 0, length, other.tokens, 0, length);
    }
}
