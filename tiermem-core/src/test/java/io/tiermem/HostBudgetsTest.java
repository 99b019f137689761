package io.tiermem;

import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.api.Tier;
import io.tiermem.api.TieredMemory;
import io.tiermem.api.spi.Machine;
import io.tiermem.sim.EmulatedMachine;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** DRAM and a CXL node in a container of 100 MiB. All sizes are in MiB. */
class HostBudgetsTest {
    final Faults machine =
            new Faults((Machine) EmulatedMachine.builder().countOnly().build());

    /** Starts a runtime, in which a budget of 0 is left at its default. */
    TieredMemory start(long dram, long cxl) {
        machine.before("hostMemoryLimit", _ -> 100L << 20);
        TierMem builder = TierMem.builder().backend(machine).cxlNode(1);
        if (dram > 0) {
            builder.dram(dram << 20);
        }
        if (cxl > 0) {
            builder.cxl(cxl << 20);
        }
        return builder.build();
    }

    static List<Long> budgets(TieredMemory memory) {
        return List.of(memory.stats().budget(Tier.DRAM) >> 20, memory.stats().budget(Tier.CXL) >> 20);
    }

    @ParameterizedTest
    @CsvSource({"60, 40, 60, 40", "90, 60, 60, 40", "100, 4, 96, 4", "2, 100, 2, 98", "0, 80, 10, 80", "80, 0, 80, 10"})
    void theBudgetsTogetherFitTheLimit(long dram, long cxl, long expectedDram, long expectedCxl) {
        try (TieredMemory memory = start(dram, cxl)) {
            assertThat(budgets(memory)).containsExactly(expectedDram, expectedCxl);
        }
    }

    @Test
    void aTierGrowsOnlyIntoWhatTheOtherLeaves() {
        try (TieredMemory memory = start(20, 40)) {
            memory.resize(Tier.DRAM, 90L << 20);
            assertThat(budgets(memory)).containsExactly(60L, 40L);
            memory.resize(Tier.DRAM, 30L << 20);
            memory.resize(Tier.CXL, 90L << 20);
            assertThat(budgets(memory)).containsExactly(30L, 70L);
        }
    }
}
