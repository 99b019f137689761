package io.tiermem.examples.onnx;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import ai.onnxruntime.OrtException;
import io.tiermem.TierMem;
import io.tiermem.api.Lease;
import io.tiermem.api.Region;
import io.tiermem.api.TieredMemory;
import io.tiermem.examples.onnx.LeasedSession.Weight;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Runs four models in ONNX Runtime, one after another. Their weights take 16 MiB and DRAM is 8 MiB, so those of the idle
 * ones spill. {@link LeasedSession} is the part to copy. Argument: a scratch folder.
 */
public final class OnnxModels {
    private static final int MODELS = 4;
    private static final int WIDTH = 1024;

    private OnnxModels() {}

    public static void main(String[] args) throws OrtException {
        try (var memory =
                TierMem.builder().dram("8MiB").scratch(Path.of(args[0])).build()) {
            List<Weight> weights = IntStream.rangeClosed(1, MODELS)
                    .mapToObj(value -> filled(memory, WIDTH, value))
                    .toList();
            float[][] ones = new float[1][WIDTH];
            Arrays.fill(ones[0], 1);
            for (Weight weight : weights) {
                try (var session = new LeasedSession(memory, LinearModel.of(WIDTH), List.of(weight))) {
                    System.out.println("y = " + session.run(ones)[0][WIDTH - 1]);
                }
            }
            System.out.println(memory.stats());
        }
    }

    /** Makes a square matrix that has one value everywhere. It is freed when the runtime closes. */
    static Weight filled(TieredMemory memory, int width, float value) {
        Region matrix = memory.allocate((long) width * width * Float.BYTES);
        try (Lease lease = memory.lease(matrix.forOverwrite()).confine()) {
            MemorySegment floats = lease.segment();
            for (long i = 0; i < (long) width * width; i++) {
                floats.setAtIndex(JAVA_FLOAT, i, value);
            }
        }
        return new Weight(LinearModel.WEIGHT, matrix, width, width);
    }
}
