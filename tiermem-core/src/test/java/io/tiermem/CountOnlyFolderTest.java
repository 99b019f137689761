package io.tiermem;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.api.KvCache;
import io.tiermem.api.KvSequence;
import io.tiermem.api.Lease;
import io.tiermem.api.TieredMemory;
import io.tiermem.api.spi.Folder;
import io.tiermem.api.spi.Machine;
import io.tiermem.api.spi.Platform;
import io.tiermem.api.spi.Settings;
import io.tiermem.sim.EmulatedMachine;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

class CountOnlyFolderTest {
    final EmulatedMachine machine = EmulatedMachine.builder().countOnly().build();

    @Test
    void aFileOfBlocksKeepsNoBytes() {
        try (Platform platform = ((Machine) machine).open(Settings.DRAM_ONLY);
                Folder folder = platform.folder(Path.of("kv"))) {
            Folder.File file = folder.open("blocks", true);
            file.resize(4096);
            file.write(0, MemorySegment.ofArray(new byte[4096]).fill((byte) 7));
            MemorySegment read = MemorySegment.ofArray(new byte[4096]);
            file.read(0, read);
            assertThat(read.toArray(JAVA_BYTE)).containsOnly(0);
        }
    }

    @Test
    void blocksThatWereFilledAreStillHitsAfterARestart() {
        int[] prompt = {1, 2, 3, 4};
        for (int cached : new int[] {0, 4}) {
            try (TieredMemory memory =
                            TierMem.builder().backend(machine).dram("16MiB").build();
                    KvCache cache = memory.kvCache(1, 4096)
                            .folder(Path.of("kv"), "1MiB")
                            .build()) {
                try (KvSequence sequence = cache.open(KvEngine.MODEL, prompt, prompt.length)) {
                    assertThat(sequence.length()).isEqualTo(cached);
                    if (cached == 0) {
                        sequence.append(prompt);
                        try (Lease lease = memory.lease(sequence.blocks())) {
                            lease.segment(0).fill((byte) 7);
                        }
                        sequence.commit();
                    }
                }
                cache.flush();
                assertThat(cache.stats().errors()).isZero();
            }
        }
    }
}
