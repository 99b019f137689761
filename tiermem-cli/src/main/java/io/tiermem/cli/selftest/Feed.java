package io.tiermem.cli.selftest;

import io.tiermem.cli.selftest.Schedule.Span;
import io.tiermem.shim.cuda.GpuProbe;
import io.tiermem.shim.cuda.Samples;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.IntToLongFunction;
import java.util.function.ObjDoubleConsumer;

/** One way to bring the steps of a {@link Schedule} to a GPU within its budget. */
interface Feed {
    /** Passes end early after this long, so that a slow contender leaves time for the others. */
    long MOST_NANOS = 4_000_000_000L;

    /** Gives a kernel the device address of each span of a step. The kernel has ended when it returns. */
    void use(int step, Consumer<IntToLongFunction> kernel);

    /** Returns the bytes that it has moved so far, by name. */
    default Map<String, Long> counters() {
        return Map.of();
    }

    /** Times whole passes, in which a kernel checks every byte. The first fills the caches, and is reported apart. */
    default void measure(Job job, GpuProbe probe, ObjDoubleConsumer<String> figures) {
        String name = job.part().key();
        var first = new Samples();
        first.time(() -> pass(job.schedule(), probe));
        figures.accept(name + "_first_pass_seconds", first.median());
        Map<String, Long> before = counters();
        var later = new Samples();
        int passes = 0;
        for (long start = System.nanoTime();
                passes < job.rounds() && System.nanoTime() - start < MOST_NANOS;
                passes++) {
            later.time(() -> pass(job.schedule(), probe));
        }
        figures.accept(name + "_pass_seconds", later.median());
        for (var counter : counters().entrySet()) {
            long moved = counter.getValue() - before.getOrDefault(counter.getKey(), 0L);
            figures.accept(name + "_" + counter.getKey() + "_bytes", (double) moved / passes);
        }
    }

    private void pass(Schedule schedule, GpuProbe probe) {
        for (int step = 0; step < schedule.steps().size(); step++) {
            List<Span> spans = schedule.steps().get(step);
            use(step, addresses -> {
                long wrong;
                try {
                    for (int i = 0; i < spans.size(); i++) {
                        probe.startCheck(
                                addresses.applyAsLong(i),
                                spans.get(i).byteSize(),
                                spans.get(i).seed());
                    }
                } finally {
                    wrong = probe.finishChecks();
                }
                Mismatch.unless(wrong == 0, "the GPU read " + wrong + " wrong words");
            });
        }
    }
}
