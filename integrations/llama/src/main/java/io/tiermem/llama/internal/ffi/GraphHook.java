package io.tiermem.llama.internal.ffi;

/** Steps in as llama.cpp runs a graph. Its methods run on the thread that decodes, and must not throw. */
public interface GraphHook {
    /**
     * Is asked about each node in order, before it runs and perhaps before earlier ones have. Returning true ends a
     * segment: all nodes up to this one then run, and {@link #after} is called.
     */
    boolean before(GgmlTensor node);

    /** Returns whether to go on with the graph. */
    boolean after(GgmlTensor node);

    /** Ends a call of llama.cpp's, which ran any number of graphs. Unlike the others, it throws what went wrong. */
    default void finish() {}
}
