package io.tiermem.examples.onnx;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import ai.onnxruntime.OrtException;
import io.tiermem.TierMem;
import io.tiermem.api.Lease;
import io.tiermem.api.Tier;
import io.tiermem.api.TieredMemory;
import io.tiermem.examples.onnx.LeasedSession.Weight;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

@EnabledOnOs(OS.LINUX)
class LeasedSessionTest {
    private static final float[][] INPUT = {{1, 10}};

    private final TieredMemory memory = TierMem.builder().dram("8MiB").build();
    private final Weight weight = OnnxModels.filled(memory, 2, 3);

    @AfterEach
    void close() {
        assertThat(memory.stats().pinned(Tier.DRAM)).isZero();
        memory.close();
    }

    private LeasedSession open() throws OrtException {
        return new LeasedSession(memory, LinearModel.of(2), List.of(weight));
    }

    @Test
    void itComputesOnTheLeasedBytesAndNotOnACopy() throws OrtException {
        try (LeasedSession session = open()) {
            assertThat(session.run(INPUT)[0]).containsExactly(33, 33);
            try (Lease lease = memory.lease(weight.bytes().forWrite()).confine()) {
                lease.buffer().asFloatBuffer().put(new float[] {1, 2, 3, 4});
            }
            assertThat(session.run(INPUT)[0]).containsExactly(31, 42);
        }
    }

    @Test
    void theWeightsOutlastEvenTheRuntimeAndAClosedSessionThrows() throws OrtException {
        LeasedSession session = open();
        memory.close();
        assertThat(session.run(INPUT)[0]).containsExactly(33, 33);
        session.close();
        session.close();

        assertThatThrownBy(() -> session.run(INPUT)).isInstanceOf(IllegalStateException.class);
    }

    @Test
    void aModelThatDoesNotLoadLeavesNothingPinned() {
        assertThatThrownBy(() -> new LeasedSession(memory, new byte[] {1, 2, 3}, List.of(weight)))
                .isInstanceOf(OrtException.class);
        assertThat(memory.stats().pinned(Tier.DRAM)).isZero();
    }
}
