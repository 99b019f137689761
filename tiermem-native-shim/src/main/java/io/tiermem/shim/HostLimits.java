package io.tiermem.shim;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** The limits that Linux puts on this process, read from procfs and sysfs under a root folder. */
public final class HostLimits {
    /** Mappings left for the rest of the process. The JVM dies when it cannot get one. */
    private static final long SPARE_MAPPINGS = 8192;

    private final Path root;

    HostLimits(Path root) {
        this.root = root;
    }

    public static HostLimits system() {
        return new HostLimits(Path.of("/"));
    }

    /** Returns a line of {@code /proc/meminfo} in bytes, or 0 if it is missing. */
    public long memInfo(String key) {
        return lines(root.resolve("proc/meminfo")).stream()
                .filter(line -> line.startsWith(key + ":"))
                .mapToLong(line -> Long.parseLong(line.replaceAll("^.*:|\\D", "")) << 10)
                .findFirst()
                .orElse(0);
    }

    /** Returns the machine's memory. */
    long physicalMemory() {
        long total = memInfo("MemTotal");
        return total > 0 ? total : Runtime.getRuntime().maxMemory() * 4;
    }

    /** Returns the machine's memory, or the lowest limit of this process's cgroup and its ancestors if that is less. */
    public long usableMemory() {
        long limit = physicalMemory();
        for (String membership : lines(root.resolve("proc/self/cgroup"))) {
            String[] fields = membership.split(":", 3);
            if (fields.length == 3 && fields[1].isEmpty()) {
                limit = Math.min(limit, groupLimit("cgroup2", fields[2], List.of("memory.max", "memory.high")));
            } else if (fields.length == 3 && List.of(fields[1].split(",", -1)).contains("memory")) {
                limit = Math.min(limit, groupLimit("cgroup", fields[2], List.of("memory.limit_in_bytes")));
            }
        }
        return limit;
    }

    private long groupLimit(String type, String group, List<String> files) {
        long limit = Long.MAX_VALUE;
        for (String mount : lines(root.resolve("proc/self/mountinfo"))) {
            if (!mount.contains(" - " + type + " ")) {
                continue;
            }
            // A container may mount a subtree of the hierarchy, or see its group by a name from outside that subtree.
            String[] fields = mount.split(" ", -1);
            Path top = root.resolve(fields[4].substring(1));
            Path subtree = Path.of(fields[3]);
            Path own = Path.of(group).startsWith(subtree)
                    ? top.resolve(subtree.relativize(Path.of(group)).toString())
                    : top;
            for (Path folder = own; folder != null && folder.startsWith(top); folder = folder.getParent()) {
                for (String file : files) {
                    limit = Math.min(limit, number(folder.resolve(file), Long.MAX_VALUE));
                }
            }
        }
        return limit;
    }

    /** Returns the size that no file of this process may grow past, which {@code ulimit -f} sets. */
    long largestFile() {
        return lines(root.resolve("proc/self/limits")).stream()
                .filter(line -> line.matches("Max file size +\\d{1,18} .*"))
                .mapToLong(line -> Long.parseLong(line.split(" +", -1)[3]))
                .findFirst()
                .orElse(Long.MAX_VALUE);
    }

    long maxMapCount() {
        return number(root.resolve("proc/sys/vm/max_map_count"), 65530);
    }

    /** Returns how many more mappings a runtime may make. */
    long spareMappings() {
        long used = lines(root.resolve("proc/self/maps")).size();
        return Math.max(256, maxMapCount() - used - SPARE_MAPPINGS);
    }

    /** Returns whether a fault on advised shared memory takes a huge page by itself. */
    boolean sharedHugePagesOnFault() {
        return lines(root.resolve("sys/kernel/mm/transparent_hugepage/shmem_enabled")).stream()
                .anyMatch(line -> !line.contains("[never]") && !line.contains("[deny]"));
    }

    static long number(Path file, long otherwise) {
        return lines(file).stream()
                .map(String::strip)
                .filter(line -> line.matches("\\d{1,18}"))
                .mapToLong(Long::parseLong)
                .findFirst()
                .orElse(otherwise);
    }

    /** Returns no lines for a file that this kernel lacks or hides. */
    static List<String> lines(Path file) {
        try {
            return Files.readAllLines(file, StandardCharsets.ISO_8859_1);
        } catch (IOException _) {
            return List.of();
        }
    }
}
