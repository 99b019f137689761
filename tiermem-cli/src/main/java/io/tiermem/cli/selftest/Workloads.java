package io.tiermem.cli.selftest;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;

import io.tiermem.api.Lease;
import io.tiermem.api.Plan;
import io.tiermem.api.Range;
import io.tiermem.api.Region;
import io.tiermem.api.Sizes;
import io.tiermem.api.TieredMemory;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;

/** What the self-test does with a runtime. Each workload checks every byte that it reads, and says what it did. */
final class Workloads {
    static final int PAGES = 32;

    private static final int THREADS = 4;
    private static final int STEPS = 32;
    private static final int PASSES = 3;

    private Workloads() {}

    private static Range page(Region region, int page) {
        return region.slice(page * PAGE_SIZE, PAGE_SIZE);
    }

    /** No two versions of any pages share a word. */
    private static long seed(int page, long version) {
        return (version * PAGES + page) * PAGE_SIZE;
    }

    /** Loops over a file through a plan, as an engine does over its weights. */
    static String streamFile(TieredMemory memory, User user, Path folder) {
        try {
            Path file = Files.createTempFile(folder, ".tiermem-self-test", null);
            try {
                fill(file);
                try (Region region = memory.map(file)) {
                    loop(region, user);
                }
            } finally {
                Files.delete(file);
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return PASSES + " passes over a file of " + Sizes.format(PAGES * PAGE_SIZE);
    }

    private static void fill(Path file) throws IOException {
        MemorySegment bytes = MemorySegment.ofArray(new long[(int) (PAGE_SIZE / Long.BYTES)]);
        try (OutputStream out = Files.newOutputStream(file)) {
            for (int page = 0; page < PAGES; page++) {
                User.fill(bytes, seed(page, 0));
                out.write(bytes.toArray(ValueLayout.JAVA_BYTE));
            }
        }
    }

    private static void loop(Region region, User user) {
        List<List<Range>> steps = IntStream.range(0, PAGES)
                .mapToObj(n -> List.of(page(region, n)))
                .toList();
        try (Plan plan = user.side().plan(steps)) {
            for (int step = 0; step < PASSES * PAGES; step++) {
                try (Lease lease = plan.acquire(step % PAGES).confine()) {
                    user.check(lease, PAGE_SIZE, seed(step % PAGES, 0));
                }
            }
        }
    }

    /** Several threads, each with pages of its own, read and write them on sides that they pick at random. */
    static String readAndWrite(TieredMemory memory, List<User> users) {
        Map<User, Long> bases = new ConcurrentHashMap<>();
        try (Region region = memory.allocate(PAGES * PAGE_SIZE);
                var threads = Executors.newFixedThreadPool(THREADS)) {
            IntStream.range(0, THREADS)
                    .mapToObj(thread -> CompletableFuture.runAsync(() -> walk(region, users, bases, thread), threads))
                    .toList()
                    .forEach(CompletableFuture::join);
        }
        return THREADS * STEPS * users.size() + " leases on " + Sizes.format(PAGES * PAGE_SIZE) + " from "
                + String.join(", ", users.stream().map(User::name).toList());
    }

    private static void walk(Region region, List<User> users, Map<User, Long> bases, int thread) {
        var random = new SplittableRandom(thread);
        long[] versions = new long[PAGES];
        for (int step = 0; step < STEPS * users.size(); step++) {
            int page = thread + THREADS * random.nextInt(PAGES / THREADS);
            User user = users.get(random.nextInt(users.size()));
            boolean writes = versions[page] == 0 || random.nextInt(3) == 0;
            Range range = page(region, page);
            try (Lease lease =
                    user.side().lease(writes ? range.forWrite() : range).confine()) {
                long base = lease.address() - page * PAGE_SIZE;
                Mismatch.unless(bases.computeIfAbsent(user, _ -> base) == base, "an address moved on " + user.name());
                if (versions[page] > 0) {
                    user.check(lease, PAGE_SIZE, seed(page, versions[page]));
                }
                if (writes) {
                    user.write(lease, PAGE_SIZE, seed(page, ++versions[page]));
                }
            }
        }
    }
}
