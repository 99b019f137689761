package io.tiermem.bench;

import com.fasterxml.jackson.databind.node.ObjectNode;
import io.tiermem.TierMem;
import io.tiermem.api.TieredMemory;
import io.tiermem.jlama.internal.Baselines;
import io.tiermem.jlama.internal.LoadedModel;
import io.tiermem.jlama.internal.Sequence;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** One side of {@link WeightsBench}, in a process of its own. Arguments: the side, the model, bytes, tokens. */
final class Decode {
    /** Tokens before the clock starts. They fill the memory and warm the compiler. */
    static final int WARM_UP = 8;

    /** How the weights are held. The bytes are a budget, or how much to lock. */
    enum Side {
        MMAP,
        MLOCK,
        TIERMEM,
        TIERMEM_SMALL_PAGES,
        /** Stock Jlama and tiermem take turns, token by token, so that drift in the machine hits both alike. */
        BOTH
    }

    private final Sequence sequence;
    private final List<Double> seconds = new ArrayList<>();
    private final List<Integer> logitHashes = new ArrayList<>();
    private int token = 300;

    private Decode(LoadedModel model) {
        sequence = model.newSequence();
    }

    public static void main(String[] args) throws Exception {
        Side side = Side.valueOf(args[0]);
        Path folder = Path.of(args[1]);
        long bytes = Long.parseLong(args[2]);
        int tokens = Integer.parseInt(args[3]);
        ObjectNode result = Report.JSON.createObjectNode();
        long filesBefore = Kernel.memory("RssFile");
        if (side == Side.TIERMEM_SMALL_PAGES) {
            Kernel.disableHugePages();
        }

        List<Decode> runs = new ArrayList<>();
        if (side == Side.MMAP || side == Side.MLOCK || side == Side.BOTH) {
            runs.add(new Decode(Baselines.mmap(folder)));
        }
        if (side == Side.MLOCK && !lock(folder, bytes)) {
            System.out.println(result);
            return;
        }
        TieredMemory memory = side == Side.MMAP || side == Side.MLOCK
                ? null
                : TierMem.builder().dram(bytes).build();
        if (memory != null) {
            runs.add(new Decode(LoadedModel.load(memory, folder)));
        }

        long readBefore = 0;
        long stalledBefore = 0;
        for (int i = 0; i < WARM_UP + tokens; i++) {
            if (i == WARM_UP) {
                readBefore = Kernel.bytesRead();
                stalledBefore = memory == null ? 0 : memory.stats().stalled().toNanos();
            }
            (i % 2 == 0 ? runs : runs.reversed()).forEach(Decode::next);
        }
        result.put("read", (Kernel.bytesRead() - readBefore) / tokens);
        result.put("stalled", memory == null ? 0 : (memory.stats().stalled().toNanos() - stalledBefore) / 1e9 / tokens);
        result.put("peak", Kernel.memory("VmHWM"));
        result.put("engine", Kernel.memory("RssAnon") + filesBefore);
        runs.forEach(run -> run.describe(result.withArray("runs").addObject()));
        if (side == Side.BOTH) {
            Fio.Beside both = Fio.beside(BenchModel.files(folder), runs.getFirst()::next);
            result.put("fio_beside", both.bytesPerSecond()).put("beside_fio", both.seconds());
        }
        System.out.println(result);
        System.exit(0);
    }

    private void next() {
        long start = System.nanoTime();
        token = sequence.next(token);
        seconds.add((System.nanoTime() - start) / 1e9);
        logitHashes.add(Arrays.hashCode(sequence.logits()));
    }

    private void describe(ObjectNode out) {
        out.put(
                "seconds",
                Report.median(seconds.stream().skip(WARM_UP).mapToDouble(s -> s).toArray()));
        logitHashes.forEach(out.putArray("logits")::add);
    }

    /** Asks for huge pages on Jlama's own mappings, and locks the same share of each. */
    private static boolean lock(Path folder, long bytes) throws IOException {
        String real = folder.toRealPath().toString();
        List<long[]> mappings = Files.readAllLines(Path.of("/proc/self/maps")).stream()
                .filter(line -> line.contains(real))
                .map(line -> Arrays.stream(line.substring(0, line.indexOf(' ')).split("-", -1))
                        .mapToLong(hex -> Long.parseLong(hex, 16))
                        .toArray())
                .toList();
        for (long[] mapping : mappings) {
            Kernel.call("madvise", mapping[0], mapping[1] - mapping[0], Kernel.MADV_DONTNEED);
            Kernel.call("madvise", mapping[0], mapping[1] - mapping[0], Kernel.MADV_HUGEPAGE);
        }
        for (Path file : BenchModel.files(folder)) {
            Kernel.uncache(file); // What loading has read is in small pages.
        }
        double share = Math.min(
                1,
                (double) bytes / mappings.stream().mapToLong(m -> m[1] - m[0]).sum());
        for (long[] mapping : mappings) {
            if (Kernel.call("mlock", mapping[0], (long) (share * (mapping[1] - mapping[0]))) != 0) {
                Bench.say("mlock was refused; raise ulimit -l to measure this side");
                return false;
            }
        }
        return !mappings.isEmpty();
    }
}
