package io.tiermem.bench;

import com.fasterxml.jackson.databind.JsonNode;
import io.tiermem.api.Sizes;
import java.io.IOException;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** The KV cache on a drive. docs/performance.md has the method. */
@Command(name = "kv", description = "The KV cache against fio, RocksDB, Ehcache, LMCache and recomputing.")
final class KvBench extends Bench {
    private static final int ROUNDS = 3;
    private static final int SECONDS_OF_MISSES = 40;
    private static final List<Integer> BLOCK_KIBIBYTES = List.of(256, 2048);

    @Option(names = "--dram", description = "The cache's memory; the data is four times that. Default: 512MiB.")
    private String dram = "512MiB";

    @Option(names = "--model", description = "The model for Jlama, as 'generate' takes it, with the same default.")
    private String model = PromptReuse.DEFAULT_MODEL;

    @Option(names = "--python", description = "A Python with lmcache. Without one, LMCache is skipped.")
    private String python = "python3";

    @Override
    void measure(Path folder, Report report) throws Exception {
        Fio.require();
        long memory = Math.max(Sizes.parse(dram) / Blocks.REQUEST_BYTES, 8) * Blocks.REQUEST_BYTES;
        requireDisk(folder, 8 * memory);
        Map<Integer, JsonNode> sizes = new LinkedHashMap<>();
        for (int kibibytes : BLOCK_KIBIBYTES) {
            sizes.put(kibibytes, KvRounds.run(folder, kibibytes << 10, memory, ROUNDS));
        }
        report.atLeast("read_over_fio", worse(sizes, "get", "fio"), 0.85);
        report.put("read_over_checked_fio", worse(sizes, "get", "checked_fio"));
        report.atLeast("get_over_rocksdb", worse(sizes, "get", "rocksdb_get"), 1.5);
        report.atLeast("put_over_rocksdb", worse(sizes, "put", "rocksdb_put"), 1.5);
        jlama(folder.resolve("jlama"), report);
        Reopen.measure(folder, report);
        sizes.forEach((kibibytes, speeds) ->
                speeds.forEachEntry((side, rounds) -> report.put(speedKey(side, kibibytes), (long) median(rounds))));
        lmCache(folder, memory, report);
        IoEngines.measure(folder, 4 * memory, report);
        report.put("budget_bytes", memory);
    }

    private static String speedKey(String side, int kibibytes) {
        return side + "_bytes_per_second_" + kibibytes + "k";
    }

    private static double median(JsonNode speeds) {
        return Report.median(
                speeds.valueStream().mapToDouble(JsonNode::asDouble).toArray());
    }

    /** Returns the median of the rounds' ratios, for the block size where that is lower. */
    private static double worse(Map<Integer, JsonNode> sizes, String ours, String peer) {
        return sizes.values().stream()
                .mapToDouble(speeds -> Report.median(IntStream.range(0, ROUNDS)
                        .mapToDouble(round -> speeds.required(ours).get(round).asDouble()
                                / speeds.required(peer).get(round).asDouble())
                        .toArray()))
                .min()
                .orElseThrow();
    }

    private void jlama(Path cache, Report report) throws IOException, InterruptedException {
        PromptReuse reuse;
        try {
            reuse = PromptReuse.of(model);
        } catch (IOException _) {
            report.put("jlama", "skipped: " + model + " did not run; name another --model");
            report.atLeast("first_token_speedup", Double.NaN, 50);
            report.atMost("time_without_reuse", Double.NaN, 1.02);
            return;
        }
        PromptReuse.FirstToken first = reuse.firstToken("--kv-dir", cache);
        delete(cache);
        report.atLeast("first_token_speedup", first.speedup(), 50);
        report.put("whole_run_speedup", first.wholeRunSpeedup());
        report.atMost("time_without_reuse", reuse.timeWithoutReuse("--kv-dir", cache, SECONDS_OF_MISSES), 1.02);
        report.put("recomputed_first_token_seconds", first.recomputed());
        report.put("restored_first_token_seconds", first.restored());
        delete(cache);
    }

    private void lmCache(Path folder, long memory, Report report) throws InterruptedException {
        if (!Programs.runs(python, "-c", "import importlib.metadata as m; m.version('lmcache')")) {
            report.put("lmcache", "skipped: " + python + " has no lmcache; install it, or name another --python");
            return;
        }
        for (int kibibytes : BLOCK_KIBIBYTES) {
            say("Running LMCache with blocks of " + kibibytes + " KiB");
            Path store = folder.resolve("lmcache");
            Kernel.settle();
            try {
                JsonNode speeds = Programs.python(python, folder, "lmcache_disk.py", store, kibibytes << 10, memory);
                report.put(
                        speedKey("lmcache_put", kibibytes),
                        speeds.required("put").asLong());
                report.put(
                        speedKey("lmcache_get", kibibytes),
                        speeds.required("get").asLong());
            } catch (IOException e) {
                report.put("lmcache", "skipped: " + e.getMessage());
                return;
            } finally {
                delete(store);
            }
        }
    }
}
