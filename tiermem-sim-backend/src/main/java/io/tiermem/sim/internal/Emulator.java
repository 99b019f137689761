package io.tiermem.sim.internal;

import io.tiermem.api.TieredMemory;
import io.tiermem.api.spi.Machine;
import io.tiermem.api.spi.Platform;
import io.tiermem.api.spi.Settings;
import io.tiermem.sim.DeviceMemory;
import io.tiermem.sim.EmulatedMachine;
import io.tiermem.sim.Fault;
import io.tiermem.sim.spi.PageSizeSetting;
import io.tiermem.sim.spi.ScratchDrives;
import java.nio.file.Path;
import java.time.Duration;
import java.util.function.Consumer;

/** An emulated machine with the settings that only tiermem's own tests and tools may use. */
public final class Emulator implements EmulatedMachine, Machine, ScratchDrives {
    private final EmulatedMachine machine;

    public Emulator() {
        this(TieredMemory.PAGE_SIZE);
    }

    public Emulator(long pageSize) {
        machine = builder(pageSize).build();
    }

    /** Small pages let a test cover many pages with few bytes. */
    public static Builder builder(long pageSize) {
        Builder builder = EmulatedMachine.builder();
        ((PageSizeSetting) builder).pageSize(pageSize);
        return builder;
    }

    @Override
    public void drive(Path folder, long bytes, double bytesPerSecond) {
        ((ScratchDrives) machine).drive(folder, bytes, bytesPerSecond);
    }

    @Override
    public Platform open(Settings settings) {
        return ((Machine) machine).open(settings);
    }

    @Override
    public Duration elapsed() {
        return machine.elapsed();
    }

    @Override
    public void advance(Duration time) {
        machine.advance(time);
    }

    @Override
    public Path file(long byteSize) {
        return machine.file(byteSize);
    }

    @Override
    public void launch(int gpu, Duration time, Consumer<DeviceMemory> kernel) {
        machine.launch(gpu, time, kernel);
    }

    @Override
    public void synchronize(int gpu) {
        machine.synchronize(gpu);
    }

    @Override
    public void inject(Fault fault) {
        machine.inject(fault);
    }

    @Override
    public void inject(Fault fault, double probability) {
        machine.inject(fault, probability);
    }

    @Override
    public void stopFaults() {
        machine.stopFaults();
    }

    @Override
    public long faultsInjected() {
        return machine.faultsInjected();
    }
}
