package io.tiermem.bench;

import io.tiermem.bench.micro.AllocationInArenas;
import io.tiermem.bench.micro.AllocationOfBuffers;
import io.tiermem.bench.micro.AllocationOfVectors;
import java.nio.file.Path;
import picocli.CommandLine.Command;

/** What the allocator costs, from {@link AllocationInArenas}, {@link AllocationOfBuffers} and {@link AllocationOfVectors}. */
@Command(
        name = "allocator",
        description = "An arena against the JDK's, buffers against Netty's pool, and vectors against Arrow's own.")
final class AllocatorBench extends Bench {
    @Override
    void measure(Path folder, Report report) throws Exception {
        var arenas = new Jmh(AllocationInArenas.class, folder);
        var buffers = new Jmh(AllocationOfBuffers.class, folder);
        var vectors = new Jmh(AllocationOfVectors.class, folder);
        double arrowDefault = Math.min(vectors.score("onNetty"), vectors.score("onMalloc"));
        report.atLeast("arena_speedup_over_jdk", arenas.score("jdk") / arenas.score("arena"), 1.5);
        report.atMost("buffer_time_over_netty", buffers.score("buffer") / buffers.score("netty"), 1.25);
        report.atMost(
                "written_buffer_time_over_netty",
                buffers.score("bufferWrittenBesideBusy") / buffers.score("nettyWrittenBesideBusy"),
                3);
        report.atMost("arrow_time_over_default", vectors.score("onTierMem") / arrowDefault, 2);
        report.put(
                "written_on_two_threads_time_over_netty",
                buffers.score("bufferWritten") / buffers.score("nettyWritten"));
        report.put("arena_microseconds", arenas.score("arena"));
        report.put("jdk_arena_microseconds", arenas.score("jdk"));
        report.put("small_tensors_speedup_over_jdk", arenas.score("jdkSmall") / arenas.score("arenaSmall"));
        report.put("buffer_nanoseconds", buffers.score("buffer"));
        report.put("netty_nanoseconds", buffers.score("netty"));
        report.put("written_with_lease_nanoseconds", buffers.score("bufferWrittenShared"));
        report.put("written_with_confined_lease_nanoseconds", buffers.score("bufferWritten"));
        report.put("written_with_unchecked_lease_nanoseconds", buffers.score("bufferWrittenUnchecked"));
        report.put("written_netty_nanoseconds", buffers.score("nettyWritten"));
        report.put("written_beside_busy_nanoseconds", buffers.score("bufferWrittenBesideBusy"));
        report.put("written_beside_busy_netty_nanoseconds", buffers.score("nettyWrittenBesideBusy"));
        report.put("arrow_nanoseconds", vectors.score("onTierMem"));
        report.put("arrow_default_nanoseconds", arrowDefault);
    }
}
