package io.tiermem.sim;

import static io.tiermem.sim.Checks.badInput;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.FileSpace;
import io.tiermem.api.spi.Machine;
import io.tiermem.api.spi.Platform;
import io.tiermem.api.spi.Settings;
import io.tiermem.api.spi.Signal;
import io.tiermem.sim.FaultSpec.Kind;
import io.tiermem.sim.spi.ScratchDrives;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** The emulated machine: a clock and the hardware, which the runtimes on it share. */
final class EmulatedHost implements EmulatedMachine, Machine, ScratchDrives {
    /** Stored bytes take real memory, so a default budget is modest. */
    private static final long MODEST_BUDGET = 256L << 20;

    final long pageSize;
    final boolean countOnly;
    final Clock clock;
    final Injector faults;
    final Fabric fabric;
    final Part dram;
    final Part cxl;
    /** The drive that holds mapped files. */
    final Part files;

    private final List<Gpu> gpus;
    private final Map<Path, EmulatedDrive.Hardware> drives = new ConcurrentHashMap<>();
    private final Map<Path, EmulatedFolder.Contents> folders = new ConcurrentHashMap<>();
    private final Map<Path, Long> zeroFiles = new ConcurrentHashMap<>();

    EmulatedHost(Blueprint plan) {
        pageSize = plan.pageSize;
        countOnly = plan.countOnly;
        clock = plan.realTime ? new PacedClock() : new VirtualClock();
        faults = new Injector(clock, plan.seed);
        dram = Part.shared(plan.dram, clock);
        cxl = Part.duplex(plan.cxl, clock);
        files = Part.shared(plan.nvme, clock);
        fabric = new Fabric(clock, dram, faults);
        gpus = IntStream.range(0, plan.gpus)
                .mapToObj(ordinal -> new Gpu(ordinal, plan, clock))
                .toList();
    }

    @Override
    public Platform open(Settings settings) {
        return new EmulatedPlatform(this, settings);
    }

    int frames(Part memory) {
        return (int) Math.min(memory.profile().capacity() / pageSize, Integer.MAX_VALUE);
    }

    long defaultBudget(Part memory) {
        return Math.min(frames(memory) * pageSize, countOnly ? Long.MAX_VALUE : MODEST_BUDGET);
    }

    /** Returns the GPUs that {@link Settings#gpus} asks for. */
    List<Gpu> gpus(@Nullable List<Integer> ordinals) {
        if (ordinals == null) {
            return List.of();
        } else if (ordinals.isEmpty()) {
            var _ = gpu(0, Reason.UNAVAILABLE);
            return gpus;
        }
        return ordinals.stream().map(each -> gpu(each, Reason.UNAVAILABLE)).toList();
    }

    private Gpu gpu(int ordinal, Reason ifMissing) {
        if (ordinal < 0 || ordinal >= gpus.size()) {
            throw new TierMemException(
                    ifMissing,
                    "There is no GPU " + ordinal + ", as the emulated machine has " + gpus.size()
                            + "; set the count with EmulatedMachine.builder().gpus(...)");
        }
        return gpus.get(ordinal);
    }

    @Override
    public void drive(Path folder, long bytes, double bytesPerSecond) {
        Profile profile = files.profile().withCapacity(bytes).withBandwidth(bytesPerSecond);
        drives.put(folder, new EmulatedDrive.Hardware(profile, clock));
    }

    EmulatedDrive.Hardware drive(Path folder) {
        return drives.computeIfAbsent(folder, _ -> new EmulatedDrive.Hardware(files.profile(), clock));
    }

    EmulatedFolder folder(Path path, Endpoint memory) {
        return new EmulatedFolder(
                path, folders.computeIfAbsent(path, _ -> new EmulatedFolder.Contents()), this, memory);
    }

    @Override
    public synchronized Path file(long byteSize) {
        if (byteSize < 0) {
            throw badInput("A file cannot have " + byteSize + " bytes; give zero or more");
        }
        Path name = Path.of("tiermem-emulated-file-" + zeroFiles.size());
        zeroFiles.put(name.toAbsolutePath(), byteSize);
        return name;
    }

    FileSpace map(Path file) {
        Long byteSize = zeroFiles.get(file.toAbsolutePath());
        return byteSize == null ? EmulatedFile.open(file, this) : EmulatedFile.zeros(file, byteSize, this);
    }

    @Override
    public Duration elapsed() {
        return Duration.ofNanos(clock.now());
    }

    @Override
    public void advance(Duration time) {
        await(clock.newSignal(), Checks.nanos(time, "Advancing the clock"));
    }

    private static void await(Signal signal, long nanos) {
        try {
            signal.await(nanos);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new TierMemException(Reason.CANCELLED, "The wait for the emulated machine was interrupted", e);
        }
    }

    @Override
    public void launch(int gpu, Duration time, Consumer<DeviceMemory> kernel) {
        Gpu device = gpu(gpu, Reason.BAD_INPUT);
        device.kernels.launch(Checks.nanos(time, "A kernel"), () -> KernelView.run(device, kernel));
    }

    @Override
    public void synchronize(int gpu) {
        KernelQueue kernels = gpu(gpu, Reason.BAD_INPUT).kernels;
        await(kernels.idle(), Clock.FOREVER);
        kernels.rethrow();
    }

    @Override
    public void inject(Fault fault) {
        FaultSpec spec = possible(fault);
        if (spec.kind() != Kind.LOST) {
            faults.add(spec, 1, true);
        } else if (gpus.get(spec.gpu()).lose()) {
            faults.count();
        }
    }

    @Override
    public void inject(Fault fault, double probability) {
        if (!(probability >= 0 && probability <= 1)) {
            throw badInput("A fault cannot have a probability of " + probability + "; give from 0 to 1");
        }
        faults.add(possible(fault), probability, false);
    }

    private FaultSpec possible(Fault fault) {
        if (!(fault instanceof FaultSpec spec)) {
            throw badInput(fault + " is not one of the emulator's faults; use the factories of Fault");
        }
        if (spec.gpu() != FaultSpec.ANY_GPU) {
            var _ = gpu(spec.gpu(), Reason.BAD_INPUT);
        }
        if (countOnly && spec.corrupts()) {
            throw badInput("A machine that stores no bytes cannot corrupt them; build it without countOnly()");
        }
        return spec;
    }

    @Override
    public void stopFaults() {
        faults.stop();
    }

    @Override
    public long faultsInjected() {
        return faults.injected();
    }
}
