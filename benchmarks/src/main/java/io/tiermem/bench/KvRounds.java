package io.tiermem.bench;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.tiermem.TierMem;
import io.tiermem.api.TieredMemory;
import io.tiermem.bench.RocksStore.Reading;
import io.tiermem.bench.RocksStore.Writing;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/**
 * Puts and gets for one block size, in a process of its own. The sides take turns, as a drive's speed drifts. The
 * output has a list of speeds for each side, one a round. Arguments: a folder, a block's bytes, the memory, the rounds.
 */
final class KvRounds {
    /** RocksDB allocates for every block. This has malloc keep what is freed, on huge pages, as tiermem does. */
    private static final Map<String, String> FAST_MALLOC = Map.of(
            "GLIBC_TUNABLES",
            "glibc.malloc.hugetlb=1:glibc.malloc.arena_max=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold="
                    + (16L << 30));

    private static final int WARM_UP_GETS = 6;

    private interface Trial<T> {
        double speed(T way) throws Exception;
    }

    private final ObjectNode speeds = Report.JSON.createObjectNode();
    private final TieredMemory memory;
    private final Blocks blocks;
    private final Path folder;

    private KvRounds(TieredMemory memory, Blocks blocks, Path folder) {
        this.memory = memory;
        this.blocks = blocks;
        this.folder = folder;
    }

    static JsonNode run(Path folder, int blockBytes, long memory, int rounds) throws IOException, InterruptedException {
        // Ehcache queues its writes on the heap, without a limit.
        return Programs.java(
                Long.toString(10 * memory + (256 << 20)),
                FAST_MALLOC,
                KvRounds.class,
                folder,
                blockBytes,
                memory,
                rounds);
    }

    public static void main(String[] args) throws Exception {
        var blocks = new Blocks(Integer.parseInt(args[1]), Long.parseLong(args[2]));
        try (TieredMemory memory = TierMem.builder().dram(blocks.memory).build()) {
            var rounds = new KvRounds(memory, blocks, Path.of(args[0], "store"));
            rounds.measure(Integer.parseInt(args[3]));
            System.out.println(rounds.speeds);
        }
    }

    private void measure(int rounds) throws Exception {
        Writing writing = fastest(RocksStore.WRITINGS, way -> {
            try (var store = new RocksStore(blocks, emptyFolder(), way)) {
                return store.put(way.threads());
            }
        });
        Reading reading;
        try (var store = new RocksStore(blocks, emptyFolder(), writing)) {
            var _ = store.put(writing.threads());
            compareEveryByte(store);
            reading = fastest(RocksStore.READINGS, store::get);
        }
        warmUp();
        try (var store = new TierMemStore(memory, blocks, emptyFolder())) {
            var _ = store.put(1);
            compareEveryByte(store);
            for (int i = 0; i < WARM_UP_GETS; i++) {
                var _ = store.get(1);
            }
        }
        for (int round = 0; round < rounds; round++) {
            if (round % 2 == 0) {
                tiermem();
                rocksdb(writing, reading);
            } else {
                rocksdb(writing, reading);
                tiermem();
            }
        }
        ehcache();
        Bench.delete(folder);
    }

    /** A round has too few blocks to get their code compiled, as it is in a server. */
    private void warmUp() throws Exception {
        var small = new Blocks(16 << 10, 4L * Blocks.REQUEST_BYTES);
        for (int i = 0; i < 2; i++) {
            try (var store = new TierMemStore(memory, small, emptyFolder())) {
                var _ = store.put(1);
            }
            try (var store = new TierMemStore(memory, small, folder)) {
                var _ = store.get(1);
            }
        }
    }

    private void compareEveryByte(BlockStore store) throws Exception {
        blocks.thorough = true;
        var _ = store.get(1);
        blocks.thorough = false;
    }

    private void tiermem() throws Exception {
        try (var store = new TierMemStore(memory, blocks, emptyFolder())) {
            note("put", store.put(1));
            note("get", store.get(1));
        }
        // Opened anew, it has no block in memory, and must take that memory from the system as it reads.
        try (var store = new TierMemStore(memory, blocks, folder)) {
            note("reopened_get", store.get(1));
        }
        note("fio", Fio.bandwidth("read", TierMemStore.dataFiles(folder)));
        Path file = Files.createDirectory(emptyFolder()).resolve("fio");
        Kernel.settle();
        String durable = " --fallocate=native --end_fsync=1 --runtime=0 --size=" + blocks.totalBytes();
        note("fio_put", Fio.bandwidth("write", List.of(file), Fio.QUEUED + durable));
        Files.delete(file);
        note("checked_fio", CheckedFio.measure(file, blocks.totalBytes()).readSpeed());
    }

    private void rocksdb(Writing writing, Reading reading) throws Exception {
        try (var store = new RocksStore(blocks, emptyFolder(), writing)) {
            note("rocksdb_put", store.put(writing.threads()));
            note("rocksdb_get", store.get(reading));
            store.skipChecksums();
            note("rocksdb_unchecked_get", store.get(reading));
        }
    }

    private void ehcache() throws Exception {
        try (var store = new EhcacheStore(blocks, emptyFolder())) {
            note("ehcache_put", store.put(4));
        }
        try (var store = new EhcacheStore(blocks, folder)) {
            note("ehcache_get", store.get(4));
        }
    }

    private Path emptyFolder() {
        Bench.delete(folder);
        return folder;
    }

    private void note(String name, double speed) {
        say(name, speed);
        speeds.withArray(name).add(speed);
    }

    private void say(Object what, double speed) {
        Bench.say("%d KiB, %s: %.2f GB/s".formatted(blocks.bytes >> 10, what, speed / 1e9));
    }

    private <T> T fastest(List<T> ways, Trial<T> trial) throws Exception {
        T best = ways.getFirst();
        double most = 0;
        for (T way : ways) {
            double speed = trial.speed(way);
            say("RocksDB's " + way, speed);
            if (speed > most) {
                best = way;
                most = speed;
            }
        }
        return best;
    }
}
