package io.tiermem.core.kv.memory;

import io.tiermem.api.KvStats;
import io.tiermem.core.events.Events;
import io.tiermem.core.sync.Monitor;
import java.util.EnumMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** The totals of a cache. Its lock guards them. */
public final class Counters {
    /** What is counted, in blocks. */
    public enum Count {
        REQUESTED,
        HITS,
        FOLDER_READS,
        FOLDER_WRITES,
        SHED_WRITES,
        POOL_READS,
        POOL_WRITES
    }

    private record Totals(
            long requested,
            long hits,
            long folderReads,
            long folderWrites,
            long shedWrites,
            long poolReads,
            long poolWrites,
            long inMemory,
            long inFolder,
            long pinned,
            long errors)
            implements KvStats {}

    private final Map<Count, Long> counts = new EnumMap<>(Count.class);
    private final Set<String> logged = new HashSet<>();
    private long errors;

    public void add(Count count, long blocks) {
        counts.merge(count, blocks, Long::sum);
    }

    public long get(Count count) {
        return counts.getOrDefault(count, 0L);
    }

    /** Counts an error, and logs the first of its kind. */
    public void error(String kind, @Nullable String detail) {
        errors++;
        Monitor.afterUnlock(() -> Events.kvFault(kind, String.valueOf(detail)));
        warnOnce(kind, detail);
    }

    public void warnOnce(String kind, @Nullable String detail) {
        if (logged.add(kind)) {
            Monitor.afterUnlock(() -> LoggerFactory.getLogger("io.tiermem")
                    .warn("The KV cache {}, which costs hits only: {}", kind, detail));
        }
    }

    public KvStats snapshot(long inMemory, long inFolder, long pinned) {
        return new Totals(
                get(Count.REQUESTED),
                get(Count.HITS),
                get(Count.FOLDER_READS),
                get(Count.FOLDER_WRITES),
                get(Count.SHED_WRITES),
                get(Count.POOL_READS),
                get(Count.POOL_WRITES),
                inMemory,
                inFolder,
                pinned,
                errors);
    }
}
