package io.tiermem.shim;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** What procfs says of this process's addresses: a witness that shares no code with the adapters. */
final class Kernel {
    private Kernel() {}

    /** Returns the line of {@code maps} for the mapping that holds a segment's start. */
    static String mapping(MemorySegment segment) {
        return lines("maps").stream()
                .filter(line -> {
                    String[] ends = line.split("[- ]", 3);
                    return Long.parseUnsignedLong(ends[0], 16) <= segment.address()
                            && segment.address() < Long.parseUnsignedLong(ends[1], 16);
                })
                .findFirst()
                .orElse("a hole");
    }

    /** Returns the line of {@code numa_maps} for the mapping that holds a segment's start. */
    static String placement(MemorySegment segment) {
        String start = mapping(segment).split("-", 2)[0];
        return lines("numa_maps").stream()
                .filter(line -> line.startsWith(start + " "))
                .findFirst()
                .orElseThrow();
    }

    /** Returns the line of flags in {@code smaps} for the mapping that holds a segment's start. */
    static String flags(MemorySegment segment) {
        String start = mapping(segment).split("-", 2)[0];
        return lines("smaps").stream()
                .dropWhile(line -> !line.startsWith(start + "-"))
                .filter(line -> line.startsWith("VmFlags:"))
                .findFirst()
                .orElseThrow();
    }

    private static List<String> lines(String file) {
        try {
            return Files.readAllLines(Path.of("/proc/self", file));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
