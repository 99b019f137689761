package io.tiermem.bench;

import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.bench.faults.Simulation;
import java.io.File;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** A quick slice of the simulation, and proof that it catches bugs: each is planted in a copy of one core class. */
class SimulationTest {
    static final String CLASS_PATH = System.getProperty("java.class.path");
    static final Path CORE = Path.of("../tiermem-core/src/main/java/io/tiermem/core");

    static final int SLICE = 200;
    static final String CLEAN = "violation=null";

    @TempDir
    Path folder;

    record Bug(String name, String file, String right, String wrong) {
        @Override
        public String toString() {
            return name;
        }
    }

    static Stream<Bug> bugs() {
        return Stream.of(
                new Bug("a missed invalidation", "page/Coherence.java", "other.blank = true;", ""),
                new Bug(
                        "dirty cleared before the write",
                        "page/PageJobs.java",
                        "ScratchCopy prepared =",
                        "Coherence.writtenHome(page); ScratchCopy prepared ="),
                new Bug("a reader passes a writer", "page/Coherence.java", "!other.tryShutWrites()", "false"),
                new Bug("a reused frame is not zeroed", "page/PageJobs.java", "memory.fill((byte) 0);", ""),
                new Bug(
                        "a failed lease keeps its pins",
                        "page/Request.java",
                        "if (admitted) {",
                        "if (admitted && ended) {"),
                new Bug("a checksum is ignored", "page/Scratch.java", "checksum != copy.checksum()", "false"),
                new Bug(
                        "a quota is ignored",
                        "page/Account.java",
                        "return used() + incoming < maximum();",
                        "return true;"),
                new Bug(
                        "a block's checksum is ignored",
                        "kv/store/SlotFile.java",
                        "== entries.get(i).checksum()",
                        "!= 1"),
                new Bug(
                        "a late block counts as a hit",
                        "kv/Prefix.java",
                        "load != null && !load.arrived()",
                        "load != null && load.ended() && !load.arrived()"),
                new Bug("a discarded slice counts as a hit", "slice/FramePlacer.java", "frame.load = null;", ""),
                new Bug(
                        "a failed read counts as a hit",
                        "slice/SliceLoads.java",
                        "failure == null ? Load.DONE : null",
                        "Load.DONE"),
                new Bug(
                        "a frame is reused while it is read",
                        "slice/Hold.java",
                        "references++;",
                        "references += references > 1 ? 0 : 1;"),
                new Bug(
                        "a waiter is passed for ever",
                        "page/Admission.java",
                        "precedence.holdsBack(request, placement.ledgers)",
                        "false"),
                new Bug(
                        "a flush forgets a failed write",
                        "kv/store/WriteBehind.java",
                        "losses.add(write.key, write.order, failure);",
                        ""),
                new Bug("a flush forgets a shed write", "kv/store/FolderLink.java", "losses.add(key, order, why);", ""),
                new Bug(
                        "a spoiled record is not written again",
                        "kv/store/Upkeep.java",
                        "stamps.keySet().forEach(slot -> unstamped.add(slot.key));",
                        ""),
                new Bug("a deletion spares the pool", "kv/BlockCache.java", "pool.delete(tag);", ""));
    }

    /** Runs seeds on fresh copies of the classes, those in the folder first, up to the first violation. */
    List<String> simulate(int seeds) throws Exception {
        List<URL> path = new ArrayList<>(List.of(folder.toUri().toURL()));
        for (String entry : CLASS_PATH.split(File.pathSeparator, -1)) {
            path.add(Path.of(entry).toUri().toURL());
        }
        Path file = Simulation.writeFile(folder);
        List<String> outcomes = new ArrayList<>();
        try (var loader = new URLClassLoader(path.toArray(URL[]::new), ClassLoader.getPlatformClassLoader())) {
            Method run = loader.loadClass(Simulation.class.getName()).getMethod("run", long.class, Path.class);
            do {
                outcomes.add(run.invoke(null, outcomes.size(), file).toString());
            } while (outcomes.size() < seeds && outcomes.getLast().contains(CLEAN));
        }
        return outcomes;
    }

    @BeforeAll
    static void silenceTheFaults() {
        System.setProperty("org.slf4j.simpleLogger.log.io.tiermem", "error");
    }

    @Test
    void aSliceHasNoViolationAndReplaysExactly() throws Exception {
        Path file = Simulation.writeFile(folder);
        List<Simulation.Outcome> outcomes = LongStream.range(0, SLICE)
                .parallel()
                .mapToObj(seed -> Simulation.run(seed, file))
                .toList();
        assertThat(outcomes)
                .allSatisfy(outcome -> assertThat(outcome.violation()).isNull());
        assertThat(outcomes.stream().mapToLong(Simulation.Outcome::faults).sum())
                .isGreaterThan(1000);
        assertThat(outcomes.stream().mapToLong(Simulation.Outcome::blocks).sum())
                .isGreaterThan(1000);
        assertThat(outcomes.stream().mapToLong(Simulation.Outcome::slices).sum())
                .isGreaterThan(1000);

        assertThat(simulate(20))
                .isEqualTo(outcomes.stream().limit(20).map(Object::toString).toList());
    }

    @ParameterizedTest
    @MethodSource("bugs")
    void catches(Bug bug) throws Exception {
        String source = Files.readString(CORE.resolve(bug.file));
        assertThat(source).as("the place for the bug").containsOnlyOnce(bug.right);
        Path planted = Files.writeString(
                folder.resolve(Path.of(bug.file).getFileName()), source.replace(bug.right, bug.wrong));
        int status = ToolProvider.getSystemJavaCompiler()
                .run(null, null, null, "-proc:none", "-cp", CLASS_PATH, "-d", folder.toString(), planted.toString());
        assertThat(status).isZero();
        // The rarest shows in about one seed in a hundred, and any change to the product deals the seeds anew.
        assertThat(simulate(5 * SLICE).getLast()).doesNotContain(CLEAN);
    }
}
