package io.tiermem.cli;

import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.TierMem;
import io.tiermem.api.Tier;
import io.tiermem.api.TieredMemory;
import io.tiermem.sim.EmulatedMachine;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class DefaultBudgetTest {
    /** The sizes are in MiB. */
    @ParameterizedTest
    @CsvSource({"512, 16384, 1024", "2048, 16384, 2112", "65536, 12288, 9216", "65536, 4096, 2048", "65536, 0, 1024"})
    void growsToHoldTheModelAndLeavesRoom(long model, long available, long expected) {
        try (TieredMemory memory =
                TierMem.builder().backend(EmulatedMachine.create()).dram("1GiB").build()) {
            DefaultBudget.raise(memory, model << 20, available << 20);
            assertThat(memory.stats().budget(Tier.DRAM)).isEqualTo(expected << 20);
        }
    }
}
