package io.tiermem.inference.internal;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoField;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/**
 * What tells one state of a file from another without reading it. A program can put the modification time back after a
 * write, but not the change time.
 */
record FileIdentity(long device, long inode, long size, Instant modified, Instant changed) {
    /** Twice the longest tick of the kernel's clock for file times. */
    private static final Duration FINE_TICK = Duration.ofMillis(20);

    /** File systems that keep whole seconds may round to two. */
    private static final Duration COARSE_TICK = Duration.ofSeconds(2).plus(FINE_TICK);

    /** Follows symbolic links. Returns an empty list if any file's identity cannot be had. */
    static List<FileIdentity> of(List<Path> files) {
        List<FileIdentity> identities = new ArrayList<>();
        try {
            for (Path file : files) {
                Map<String, Object> stat = Files.readAttributes(file, "unix:dev,ino,size,lastModifiedTime,ctime");
                identities.add(new FileIdentity(
                        (Long) field(stat, "dev"),
                        (Long) field(stat, "ino"),
                        (Long) field(stat, "size"),
                        ((FileTime) field(stat, "lastModifiedTime")).toInstant(),
                        ((FileTime) field(stat, "ctime")).toInstant()));
            }
            return identities;
        } catch (IOException | UnsupportedOperationException e) {
            return List.of();
        }
    }

    private static Object field(Map<String, Object> stat, String name) {
        return Objects.requireNonNull(stat.get(name), name);
    }

    /** Returns how long after its change time another write could leave that time as it is. */
    Duration tick() {
        return changed.get(ChronoField.NANO_OF_SECOND) == 0 ? COARSE_TICK : FINE_TICK;
    }

    /** Leaves out the change time, which a new link or new permissions also move. */
    FileIdentity withoutChangeTime() {
        return new FileIdentity(device, inode, size, modified, Instant.EPOCH);
    }
}
