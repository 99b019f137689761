package io.tiermem.sim;

import io.tiermem.api.Tier;
import io.tiermem.api.spi.DeviceStore;
import io.tiermem.api.spi.Drive;
import io.tiermem.api.spi.FileSpace;
import io.tiermem.api.spi.Folder;
import io.tiermem.api.spi.FrameStore;
import io.tiermem.api.spi.Place;
import io.tiermem.api.spi.Platform;
import io.tiermem.api.spi.Settings;
import io.tiermem.api.spi.Signal;
import io.tiermem.api.spi.Space;
import java.nio.file.Path;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** One runtime's view of the emulated machine. A job runs at the moment when its transfer would end. */
final class EmulatedPlatform implements Platform {
    private final EmulatedHost machine;
    private final Clock clock;
    private final EmulatedFrames dram;
    private final @Nullable EmulatedFrames cxl;
    private final List<EmulatedDevice> devices;
    private final List<Drive> drives;
    /** The actions without a delay. Closing runs those that are left, as nobody may wait on a virtual clock again. */
    private final Queue<Runnable> due = new ConcurrentLinkedQueue<>();

    EmulatedPlatform(EmulatedHost machine, Settings settings) {
        this.machine = machine;
        clock = machine.clock;
        dram = new EmulatedFrames(Tier.DRAM, machine.dram, machine);
        cxl = settings.cxl() ? new EmulatedFrames(Tier.CXL, machine.cxl, machine) : null;
        devices = machine.gpus(settings.gpus()).stream()
                .map(gpu -> new EmulatedDevice(machine, gpu))
                .toList();
        drives = settings.scratch().stream()
                .<Drive>map(folder -> new EmulatedDrive(folder, machine.drive(folder), machine))
                .toList();
    }

    @Override
    public long pageSize() {
        return machine.pageSize;
    }

    @Override
    public boolean emulated() {
        return true;
    }

    @Override
    public long nanoTime() {
        return clock.now();
    }

    @Override
    public long currentTimeMillis() {
        return TimeUnit.NANOSECONDS.toMillis(clock.now());
    }

    @Override
    public Signal newSignal() {
        return clock.newSignal();
    }

    @Override
    public FrameStore dram() {
        return dram;
    }

    @Override
    public @Nullable FrameStore cxl() {
        return cxl;
    }

    @Override
    public List<DeviceStore> devices() {
        return List.copyOf(devices);
    }

    @Override
    public List<Drive> drives() {
        return drives;
    }

    @Override
    public long defaultDramBudget() {
        return machine.defaultBudget(machine.dram);
    }

    @Override
    public long mappingLimit() {
        return Long.MAX_VALUE;
    }

    @Override
    public FileSpace map(Path file) {
        return machine.map(file);
    }

    @Override
    public Folder folder(Path path) {
        return machine.folder(path, dram);
    }

    @Override
    public Space reserve(long byteSize) {
        return new EmulatedSpace(byteSize, machine);
    }

    @Override
    public void submit(@Nullable Place from, @Nullable Place to, long bytes, boolean demand, Runnable job) {
        machine.fabric.submit((Endpoint) from, (Endpoint) to, bytes, demand, job);
    }

    @Override
    public void finish(Runnable report) {
        machine.fabric.finish(report);
    }

    @Override
    public Runnable after(long delayNanos, Runnable action) {
        if (delayNanos > 0) {
            Clock.Event event = clock.after(delayNanos, () -> clock.execute(action));
            return () -> clock.cancel(event);
        }
        Runnable entry = () -> action.run(); // An identity of its own, since one action may be due twice.
        due.add(entry);
        clock.after(0, () -> runIfDue(entry));
        return () -> due.remove(entry);
    }

    private void runIfDue(Runnable entry) {
        if (due.remove(entry)) {
            clock.execute(entry);
        }
    }

    @Override
    public void close() {
        List.copyOf(due).forEach(this::runIfDue);
        devices.forEach(EmulatedDevice::close);
        dram.close();
        if (cxl != null) {
            cxl.close();
        }
    }
}
