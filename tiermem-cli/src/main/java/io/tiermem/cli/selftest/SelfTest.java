package io.tiermem.cli.selftest;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;

import io.tiermem.TierMem;
import io.tiermem.api.Device;
import io.tiermem.api.Region;
import io.tiermem.api.Sizes;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.TieredMemory;
import io.tiermem.shim.cuda.GpuProbe;
import io.tiermem.trace.Routing;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletionException;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Checks data and coherence on every tier that this host has, with budgets so small that pages must move. */
public final class SelfTest {
    private static final long WHOLE = Workloads.PAGES * PAGE_SIZE;
    private static final long SMALL = WHOLE / 4;

    /** How a check ended. It is skipped if the host lacks its tier. */
    public enum Status {
        PASSED,
        FAILED,
        SKIPPED
    }

    /** One check's result. */
    public record Check(String name, Status status, String detail) {}

    /**
     * What the self-test found.
     *
     * @param transfers none for a test double
     * @param testDouble whether a test double stood in for the CUDA driver
     * @param measured the figures of the first GPU, if there is one
     */
    public record Report(
            List<Check> checks,
            List<Transfer> transfers,
            boolean testDouble,
            @Nullable Measured measured) {}

    /** The figures that were measured on a GPU, by key, and the newest CUDA that its driver supports. */
    public record Measured(String gpu, String cudaVersion, Map<String, Double> figures) {}

    private final List<Check> checks = new ArrayList<>();
    private final List<Transfer> transfers = new ArrayList<>();
    private final Path folder;
    private final Consumer<String> progress;
    private boolean testDouble;
    private @Nullable Measured measured;

    private SelfTest(Path folder, Consumer<String> progress) {
        this.folder = folder;
        this.progress = progress;
    }

    /**
     * Runs every check. It tells {@code progress} of each before it starts, and of each figure when it is known.
     *
     * @param folder takes the files of the NVMe tier
     * @param node the CXL node, or null to discover it
     * @param device a devdax device to overwrite in its place
     * @param routing the experts to cache, or null for a made-up trace
     */
    public static Report run(
            Path folder,
            @Nullable Integer node,
            @Nullable Path device,
            @Nullable Routing routing,
            Consumer<String> progress) {
        var test = new SelfTest(folder, progress);
        test.host();
        test.cxl(node, device);
        test.gpus(routing);
        return new Report(List.copyOf(test.checks), List.copyOf(test.transfers), test.testDouble, test.measured);
    }

    private void host() {
        check("DRAM", TierMem.builder().dram(WHOLE), Workloads::readAndWrite);
        check("NVMe files", small(), (memory, users) -> Workloads.streamFile(memory, users.getFirst(), folder));
        check("NVMe scratch", small().scratch(folder), through(Tier.NVME));
    }

    private void cxl(@Nullable Integer node, @Nullable Path device) {
        Supplier<TierMem> builder = () -> {
            TierMem placed = node != null ? small().cxlNode(node) : small();
            return (device != null ? placed.cxlDevice(device) : placed)
                    .cxl(SMALL)
                    .scratch(folder);
        };
        if (node != null
                || device != null
                || present("CXL", () -> builder.get().build().close())) {
            check("CXL", builder.get(), through(Tier.CXL));
        }
    }

    private void gpus(@Nullable Routing routing) {
        List<String> names = new ArrayList<>();
        if (!present("HBM", () -> names.addAll(GpuProbe.describeAll()))) {
            return;
        }
        testDouble = names.stream().anyMatch(GpuProbe::isDouble);
        long leased = Math.max(SMALL, measureFirst(names.getFirst(), routing) / 2);
        for (int gpu = 0; gpu < names.size(); gpu++) {
            String name = "GPU " + gpu;
            String model = names.get(gpu);
            TierMem builder = small().hbm(SMALL).gpus(gpu).scratch(folder);
            check(
                    name + " files",
                    builder,
                    (memory, users) -> Workloads.streamFile(memory, users.getLast(), folder) + " on " + model);
            check(name + " coherence", builder, through(Tier.HBM));
            check(
                    name + " transfers",
                    TierMem.builder().dram(2 * leased).hbm(2 * leased).gpus(gpu),
                    (memory, users) -> measure(memory, users, leased));
        }
        if (names.size() > 1) {
            check("all GPUs", small().hbm(SMALL).scratch(folder), through(Tier.HBM));
        }
    }

    /**
     * Measures the first GPU before the runtime has touched it in this process. Returns the bytes that each side can spare,
     * which is none if it cannot be opened.
     */
    private long measureFirst(String name, @Nullable Routing routing) {
        Scale scale;
        String version;
        try (GpuProbe probe = GpuProbe.open(Job.GPU, Long.BYTES)) {
            scale = testDouble ? Scale.SMALLEST : Scale.ofThisHost(probe.freeMemory());
            version = probe.cudaVersion();
        } catch (TierMemException e) {
            checks.add(new Check("GPU " + Job.GPU + " measurements", Status.FAILED, why(e)));
            return 0;
        }
        var measurements = new Measurements(scale, JobProcess::run, progress);
        checks.addAll(measurements.run(folder, routing));
        measured = new Measured(name, version, measurements.figures());
        return scale.room();
    }

    private static TierMem small() {
        return TierMem.builder().dram(SMALL);
    }

    private static BiFunction<TieredMemory, List<User>, String> through(Tier tier) {
        return (memory, users) -> {
            String done = Workloads.readAndWrite(memory, users);
            long written = memory.stats().bytesWritten(tier);
            Mismatch.unless(written > 0, "no page moved to " + tier);
            return done + "; " + Sizes.format(written) + " moved to " + tier;
        };
    }

    private String measure(TieredMemory memory, List<User> users, long byteSize) {
        int gpu = memory.devices().getFirst().ordinal();
        try (Region region = memory.allocate(byteSize);
                GpuProbe probe = GpuProbe.open(gpu, byteSize)) {
            List<Transfer> both = List.of(
                    Transfer.measure(gpu, probe, region, users.getFirst(), users.getLast()),
                    Transfer.measure(gpu, probe, region, users.getLast(), users.getFirst()));
            if (!testDouble) {
                transfers.addAll(both);
            }
        }
        return "leases of " + Sizes.format(byteSize) + " in each direction";
    }

    private boolean present(String name, Runnable probe) {
        try {
            probe.run();
            return true;
        } catch (TierMemException e) {
            checks.add(new Check(name, e.reason() == Reason.UNAVAILABLE ? Status.SKIPPED : Status.FAILED, why(e)));
            return false;
        }
    }

    /** Gives a workload a runtime, and a user for the host and then for each of its GPUs. */
    private void check(String name, TierMem builder, BiFunction<TieredMemory, List<User>, String> workload) {
        progress.accept("Checking " + name);
        List<User> users = new ArrayList<>();
        try (TieredMemory memory = builder.build()) {
            users.add(new User("the host", memory, null));
            for (Device device : memory.devices()) {
                users.add(new User("GPU " + device.ordinal(), device, GpuProbe.open(device.ordinal(), Long.BYTES)));
            }
            checks.add(new Check(name, Status.PASSED, workload.apply(memory, users)));
        } catch (RuntimeException e) {
            checks.add(new Check(name, Status.FAILED, why(e)));
        } finally {
            users.stream().map(User::probe).filter(Objects::nonNull).forEach(GpuProbe::close);
        }
    }

    static String why(Throwable failure) {
        Throwable cause = failure instanceof CompletionException ? failure.getCause() : failure;
        return cause instanceof TierMemException || cause instanceof Mismatch
                ? String.valueOf(cause.getMessage())
                : String.valueOf(cause);
    }
}
