package io.tiermem;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.api.Allocator;
import io.tiermem.api.KvCache;
import io.tiermem.api.KvIdentity;
import io.tiermem.api.KvSequence;
import io.tiermem.api.Lease;
import io.tiermem.api.Region;
import io.tiermem.api.SliceCache;
import io.tiermem.api.Tenant;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TieredMemory;
import io.tiermem.sim.EmulatedMachine;
import io.tiermem.sim.Profile;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.slf4j.LoggerFactory;

/** What a closing runtime says of open leases. The cases run in one other JVM, where warnings are shown. */
class LeaseLeakTest {
    private static final String CASE = "case ";
    private static final Map<String, String> LOGS = new LinkedHashMap<>();

    @BeforeAll
    static void runCases(@TempDir Path folder) throws Exception {
        Process process = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "--enable-native-access=ALL-UNNAMED",
                        "-XX:TieredStopAtLevel=1",
                        "-cp",
                        System.getProperty("java.class.path"),
                        Cases.class.getName(),
                        folder.toString())
                .redirectErrorStream(true)
                .start();
        String output = new String(process.getInputStream().readAllBytes(), UTF_8);
        assertThat(process.waitFor()).as(output).isZero();
        for (String part : output.split("(?m)^" + CASE, -1)) {
            int end = part.indexOf('\n') + 1;
            LOGS.put(part.substring(0, end).strip(), part.substring(end));
        }
    }

    @Test
    void aLeakIsReportedOnceWhateverElseIsClosed() {
        for (String name : List.of("open region", "closed region", "buffer", "device", "slices", "KV")) {
            assertThat(LOGS.get(name))
                    .as(name)
                    .containsOnlyOnce("The runtime closed with 1 lease still open")
                    .contains("-Dtiermem.traceLeases=true");
        }
        assertThat(LOGS.get("closed region")).contains("on region 1.");
    }

    @Test
    void leasesAreCountedAndNotPages() {
        assertThat(LOGS.get("many")).contains("closed with 5 leases still open");
    }

    @Test
    void aTenantReportsOnlyItsOwn() {
        assertThat(LOGS.get("tenant").lines())
                .singleElement()
                .asString()
                .contains("Tenant careless closed with 1 lease");
    }

    @Test
    void closedLeasesAndTransfersInFlightAreNotReported() {
        assertThat(LOGS.get("tidy")).isEmpty();
    }

    @Test
    void tracedLeaksHaveTheirStacks() {
        assertThat(LOGS.get("traced"))
                .containsSubsequence(
                        "closed with 4 leases", "3 leases left open", "leakThree", "1 lease left open", "leakLater")
                .doesNotContain("closeProperly", "traceLeases");
    }

    @Test
    void aTracedTimeoutShowsWhoHoldsLeases() {
        assertThat(LOGS.get("timeout"))
                .containsSubsequence("timed out", "Suppressed", "A lease was taken here", "leakThree");
    }

    static final class Cases {
        private Cases() {}

        public static void main(String[] args) throws IOException {
            Path file = Files.write(Path.of(args[0], "weights"), new byte[1 << 20]);
            run("open region", memory -> memory.lease(memory.allocate(8)));
            run("closed region", memory -> {
                try (Region region = memory.allocate(8)) {
                    memory.lease(region);
                }
            });
            run("buffer", memory -> {
                try (Allocator allocator = memory.allocator("buffers");
                        Region buffer = allocator.allocate(8)) {
                    memory.lease(buffer);
                }
            });
            run("device", memory -> memory.devices().getFirst().lease(memory.allocate(8)));
            run("slices", memory -> memory.sliceCache().lease(List.of(memory.map(file))));
            run("KV", memory -> {
                try (KvCache cache = memory.kvCache(1, PAGE_SIZE).build();
                        KvSequence sequence = sequence(cache)) {
                    memory.lease(sequence.blocks());
                }
            });
            run("many", memory -> {
                Region region = memory.allocate(2 * PAGE_SIZE);
                leakThree(memory, region);
                memory.plan(List.of(List.of(region))).acquire(0);
                leakLater(memory, region);
                closeProperly(memory, region);
            });
            run("tenant", memory -> {
                Tenant careless = memory.tenant("careless");
                careless.lease(careless.allocate(8));
                try (Lease _ = memory.lease(memory.allocate(8))) {
                    careless.close();
                }
            });
            run("tidy", memory -> tidy(memory, file));
            System.setProperty("tiermem.traceLeases", "true");
            run("traced", memory -> {
                Region region = memory.allocate(8);
                leakLater(memory, region);
                leakThree(memory, region);
                closeProperly(memory, region);
            });
            run("timeout", memory -> {
                leakThree(memory, memory.map(file));
                Region region = memory.allocate(8);
                try (Lease _ = memory.lease(region)) {
                    memory.devices().getFirst().lease(List.of(region.forWrite()), Duration.ofMillis(1));
                } catch (TierMemException e) {
                    LoggerFactory.getLogger("test").warn("No lease", e);
                }
            });
        }

        private static void run(String name, Consumer<TieredMemory> use) {
            System.err.println(CASE + name);
            var machine = EmulatedMachine.builder().gpus(1, Profile.H100_HBM).build();
            TieredMemory memory = TierMem.builder()
                    .backend(machine)
                    .dram("16MiB")
                    .hbm("16MiB")
                    .build();
            use.accept(memory);
            memory.close();
            memory.close();
        }

        /** Closes every lease, and leaves reads and copies in flight. */
        private static void tidy(TieredMemory memory, Path file) {
            Region weights = memory.map(file);
            closeProperly(memory, weights);
            SliceCache slices = memory.sliceCache();
            slices.lease(List.of(weights.slice(0, 4096))).close();
            slices.prefetch(List.of(weights.slice(4096, 4096)));
            try (KvSequence sequence = sequence(memory.kvCache(1, PAGE_SIZE).build())) {
                memory.devices().getFirst().lease(sequence.blocks()).close();
                sequence.commit();
            }
        }

        private static KvSequence sequence(KvCache cache) {
            int[] tokens = {1};
            KvSequence sequence = cache.open(KvIdentity.of("model", "layout"), tokens, 1);
            sequence.append(tokens);
            return sequence;
        }

        private static void leakThree(TieredMemory memory, Region region) {
            for (int i = 0; i < 3; i++) {
                memory.lease(region);
            }
        }

        private static void leakLater(TieredMemory memory, Region region) {
            memory.leaseAsync(List.of(region)).join();
        }

        private static void closeProperly(TieredMemory memory, Region region) {
            Lease lease = memory.lease(region);
            lease.close();
            lease.close();
        }
    }
}
