package io.tiermem.llama.internal.batch;

/**
 * The size of a context.
 *
 * @param cells the tokens that its conversations may have together
 * @param slots how many conversations it holds
 */
record Shape(int cells, int slots) {
    /** llama.cpp rounds a context up to a multiple of this. */
    static final int CELL_UNIT = 256;

    boolean holds(Shape other) {
        return cells >= other.cells && slots >= other.slots;
    }
}
