package io.tiermem.llama.internal.weights;

import io.tiermem.llama.internal.ffi.GgmlTensor;
import io.tiermem.llama.internal.ffi.GraphHook;

/** Gives one context's graphs their weights. The defaults suit weights that llama.cpp holds itself. */
public interface Feeder extends GraphHook, AutoCloseable {
    /** Says that this many sequences are decoding, so that a batch of that many tokens is not taken for a prompt. */
    default void expectDecoding(int sequences) {}

    @Override
    default boolean before(GgmlTensor node) {
        return false;
    }

    @Override
    default boolean after(GgmlTensor node) {
        return true;
    }

    @Override
    default void close() {}
}
