package io.tiermem;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.api.KvCache;
import io.tiermem.api.KvSequence;
import io.tiermem.api.Lease;
import io.tiermem.api.Region;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TieredMemory;
import io.tiermem.api.spi.Machine;
import io.tiermem.api.spi.Remedies;
import io.tiermem.sim.EmulatedMachine;
import java.io.FileInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** What a user sees at the limits of a process. Each case runs in a child, which has its own limits and its own log. */
@EnabledOnOs(OS.LINUX)
class ProcessLimitsTest {
    @TempDir
    Path folder;

    List<String> run(String ulimit, String task) throws Exception {
        Process child = new ProcessBuilder(
                        "bash",
                        "-c",
                        "ulimit " + ulimit + " && LC_ALL=C exec \"$@\"",
                        "bash",
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "--enable-native-access=ALL-UNNAMED",
                        "-XX:TieredStopAtLevel=1",
                        "-cp",
                        System.getProperty("java.class.path"),
                        Child.class.getName(),
                        task,
                        folder.toString())
                .redirectErrorStream(true)
                .start();
        String output = new String(child.getInputStream().readAllBytes(), UTF_8);
        assertThat(child.waitFor()).as(output).isZero();
        return output.lines().toList();
    }

    static void assertOneLine(List<String> output, String marker, String... words) {
        assertThat(output)
                .filteredOn(line -> line.contains(marker))
                .singleElement()
                .asString()
                .contains(words);
    }

    @Test
    void whatFitsUnderTheFileSizeLimitWorksAndTheRestNamesIt() throws Exception {
        List<String> output = run("-f 32768", "sizes");
        assertThat(output).contains("small runtime: 16", "large runtime: 32", "default pool: done");
        assertOneLine(output, "is cut to", "64 MiB", "32 MiB", "raise ulimit -f");
        for (String use : List.of("scratch:", "large pool:", "KV folder:")) {
            assertOneLine(output, use, "raise ulimit -f");
        }
    }

    @Test
    void aFileSizeLimitBelowOnePageIsNamed() throws Exception {
        assertOneLine(run("-f 1024", "start"), "start:", "1 MiB", "raise ulimit -f");
    }

    @Test
    void whicheverCallRunsOutOfDescriptorsNamesTheLimit() throws Exception {
        List<String> output = run("-n 256", "descriptors");
        for (String use : List.of("runtime", "scratch", "file", "KV folder", "pool")) {
            assertOneLine(output, use + " with 0:", "raise ulimit -n");
            assertOneLine(output, use + " with 5:", "done");
        }
        assertThat(output)
                .filteredOn(line -> line.matches(".* with \\d: .*"))
                .allMatch(line -> line.endsWith(": done") || line.contains("raise ulimit -n"));
    }

    @Test
    void budgetsAndMappingsThatTheHostCapsAreReportedOnce() throws Exception {
        List<String> output = run("-c 0", "caps");
        assertOneLine(output, "vm.max_map_count", "evicted", "sysctl -w vm.max_map_count=1048576");
        assertThat(output.indexOf("one run is resident")).isZero();
        assertOneLine(output, "together", "160 MiB", "100 MiB", "50 MiB of DRAM", "container's memory limit");
    }

    static final class Child {
        private Child() {}

        public static void main(String[] arguments) throws IOException {
            Path folder = Path.of(arguments[1]);
            switch (arguments[0]) {
                case "sizes" -> sizes(folder);
                case "descriptors" -> descriptors(folder);
                case "caps" -> caps();
                default -> attempt("start", () -> small().build().close());
            }
        }

        static TierMem small() {
            return TierMem.builder().dram("16MiB");
        }

        static void attempt(String name, Runnable action) {
            try {
                action.run();
                System.out.println(name + ": done");
            } catch (TierMemException e) {
                System.out.println(name + ": " + e.getMessage());
            }
        }

        static void sizes(Path folder) {
            Map.of("small", "16MiB", "large", "64MiB").forEach((name, size) -> {
                try (TieredMemory memory = TierMem.builder().dram(size).build()) {
                    long budget = memory.stats().budget(Tier.DRAM);
                    try (Lease lease = memory.lease(memory.allocate(budget).forWrite())) {
                        lease.segment().fill((byte) 1);
                    }
                    System.out.println(name + " runtime: " + (budget >> 20));
                }
            });
            try (TieredMemory memory = small().scratch(folder).build()) {
                Supplier<KvCache.Builder> cache = () -> memory.kvCache(1, PAGE_SIZE);
                attempt("scratch", () -> memory.allocate(64 << 20).close());
                attempt(
                        "default pool",
                        () -> cache.get().pool("shm:" + folder + "/a").build().close());
                attempt(
                        "large pool",
                        () -> cache.get()
                                .pool("shm:" + folder + "/b?size=64MiB")
                                .build()
                                .close());
                attempt("KV folder", () -> overfill(memory, cache.get().folder(folder.resolve("kv"), "1GiB")));
            }
        }

        static void overfill(TieredMemory memory, KvCache.Builder builder) {
            try (KvCache cache = builder.build()) {
                for (int token = 0; token < 20; token++) {
                    try (KvSequence sequence = cache.open(KvEngine.MODEL, new int[] {token}, 1)) {
                        sequence.append(token);
                        memory.lease(sequence.blocks()).close();
                        sequence.commit();
                    }
                    cache.flush();
                }
            }
        }

        static void descriptors(Path folder) throws IOException {
            Path file = Files.write(folder.resolve("weights"), new byte[1]);
            try (TieredMemory memory = small().build()) {
                Supplier<KvCache.Builder> cache = () -> memory.kvCache(16, 4096);
                KvCache.Builder pooled = cache.get().pool("shm:" + folder + "/pool?size=4MiB");
                Map<String, Runnable> uses = Map.of(
                        "runtime", () -> small().build().close(),
                        "scratch", () -> small().scratch(folder).build().close(),
                        "file", () -> memory.map(file).close(),
                        "KV folder",
                                () -> cache.get()
                                        .folder(folder.resolve("kv"), "1MiB")
                                        .build()
                                        .close(),
                        "pool", () -> pooled.build().close());
                // Loading a class from a folder takes a descriptor, so the failures' classes are loaded first.
                uses.values().forEach(Runnable::run);
                attempt("warm-up", () -> memory.map(folder.resolve("missing")));
                var _ = Remedies.of(new IOException(), "");
                for (var use : uses.entrySet()) {
                    for (int free = 0; free <= 5; free++) {
                        withDescriptors(free, file, use.getKey(), use.getValue());
                    }
                }
            }
        }

        static void withDescriptors(int free, Path file, String name, Runnable use) throws IOException {
            List<FileInputStream> held = new ArrayList<>();
            try {
                while (true) {
                    held.add(new FileInputStream(file.toFile()));
                }
            } catch (IOException _) {
                for (int i = 0; i < free; i++) {
                    held.removeLast().close();
                }
            }
            attempt(name + " with " + free, use);
            for (FileInputStream stream : held) {
                stream.close();
            }
        }

        static void caps() {
            var machine =
                    new Faults((Machine) EmulatedMachine.builder().countOnly().build());
            machine.before("mappingLimit", _ -> 64L);
            machine.before("hostMemoryLimit", _ -> 100L << 20);
            try (TieredMemory memory = TierMem.builder()
                    .backend(machine)
                    .dram("1GiB")
                    .scratch(Path.of("s"))
                    .build()) {
                Region region = memory.allocate(400 * PAGE_SIZE);
                memory.lease(region.slice(0, 60 * PAGE_SIZE)).close();
                System.out.println("one run is resident");
                for (int page = 100; page < 400; page += 2) {
                    memory.lease(region.slice(page * PAGE_SIZE, 1)).close();
                }
            }
            TierMem.builder()
                    .backend(machine)
                    .dram("80MiB")
                    .cxl("80MiB")
                    .build()
                    .close();
        }
    }
}
