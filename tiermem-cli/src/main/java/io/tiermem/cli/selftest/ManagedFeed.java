package io.tiermem.cli.selftest;

import io.tiermem.cli.selftest.Schedule.Span;
import io.tiermem.shim.cuda.GpuProbe;
import io.tiermem.shim.cuda.ManagedMemory;
import io.tiermem.shim.cuda.ProbeStream;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.IntToLongFunction;

/** Leaves paging to the driver: the weights are in managed memory, and each step is prefetched before its kernel. */
final class ManagedFeed implements Feed {
    private final List<List<Span>> steps;
    private final boolean ahead;
    private final ManagedMemory memory;
    private final ProbeStream stream;

    /** With {@code ahead}, the order is known, so the next step is prefetched while this one's kernel runs. */
    ManagedFeed(GpuProbe probe, Schedule schedule, boolean ahead) {
        this.ahead = ahead;
        steps = schedule.steps();
        memory = new ManagedMemory(probe, schedule.byteSize(), schedule.budget(), bytes -> User.fill(bytes, 0));
        stream = new ProbeStream(probe);
    }

    private void prefetch(int step) {
        steps.get(step).forEach(span -> memory.prefetch(span.offset(), span.byteSize(), stream));
    }

    @Override
    public void use(int step, Consumer<IntToLongFunction> kernel) {
        if (!ahead) {
            prefetch(step);
        }
        stream.await();
        if (ahead) {
            prefetch((step + 1) % steps.size());
        }
        kernel.accept(index -> memory.address() + steps.get(step).get(index).offset());
    }
}
