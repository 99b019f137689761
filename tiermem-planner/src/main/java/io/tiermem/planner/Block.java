package io.tiermem.planner;

import java.util.ArrayList;
import java.util.List;

/** Collects the matrices of one step of a pass, and what that step keeps for a sequence. */
final class Block {
    /** What a matrix is for, which decides who reads it and whether it is quantized. */
    enum Role {
        LINEAR,
        /** One for each routed expert. */
        EXPERT,
        ROUTER,
        /** The output head. */
        HEAD,
        /** An embedding table that is also the output head. */
        TIED_TABLE,
        /** A table of which a token reads one row. */
        TABLE,
        /** A convolution's kernel or a recurrence's decay, which no method quantizes. */
        KERNEL
    }

    /** A matrix, under its usual name in a checkpoint, without the prefix {@code model.}. */
    record Matrix(String name, Role role, double inputs, double outputs) {
        double size() {
            return inputs * outputs;
        }
    }

    final List<Matrix> matrices = new ArrayList<>();
    final List<Kv.Layer> kv = new ArrayList<>();
    long stateBytes;

    private final String prefix;

    Block(String prefix) {
        this.prefix = prefix;
    }

    void add(String name, Role role, double inputs, double outputs) {
        matrices.add(new Matrix(prefix + name, role, inputs, outputs));
    }

    void linear(String name, double inputs, double outputs) {
        add(name, Role.LINEAR, inputs, outputs);
    }

    /** Adds a convolution over the last tokens, of which all but the newest are state. */
    void convolution(String name, double channels, double length) {
        add(name, Role.KERNEL, length, channels);
        stateBytes += (long) (channels * (length - 1) * Kv.ELEMENT_BYTES);
    }

    void recurrentState(double elements) {
        stateBytes += (long) (elements * Kv.STATE_ELEMENT_BYTES);
    }
}
