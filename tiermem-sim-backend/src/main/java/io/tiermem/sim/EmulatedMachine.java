package io.tiermem.sim;

import io.tiermem.api.Backend;
import io.tiermem.api.TierMemException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.function.Consumer;

/**
 * An emulated machine for tests, on any operating system. Pass it to the runtime builder's {@code backend}.
 *
 * {@snippet :
 * EmulatedMachine machine = EmulatedMachine.builder().gpus(2, Profile.H100_HBM).build();
 * try (var memory = TierMem.builder().backend(machine).hbm("64MiB").build();
 *         Lease lease = memory.devices().getFirst().lease(memory.allocate(8).forWrite())) {
 *     machine.run(0, Duration.ofMillis(1), gpu -> gpu.write(lease.address(), 8).fill((byte) 1));
 * }
 * }
 *
 * <p>Its clock is virtual unless it is built for {@linkplain Builder#realTime real time}. Time then passes only while a
 * lease waits, or in {@link #advance} and {@link #synchronize}. Transfers and kernels happen on that same thread, so a
 * single-threaded test repeats exactly.
 *
 * <p>Bad arguments throw a {@link TierMemException}. A machine needs no closing, and several runtimes may share it.
 */
public interface EmulatedMachine extends Backend {
    /** Returns a machine with the defaults of {@link Builder}. */
    static EmulatedMachine create() {
        return builder().build();
    }

    /** Returns a builder with the defaults. */
    static Builder builder() {
        return new Blueprint();
    }

    /** Returns the time on the machine's clock since it was made. */
    Duration elapsed();

    /** Lets time pass, as an engine's computing would. Transfers and kernels go on meanwhile. */
    void advance(Duration time);

    /** Returns the name of a new file of zeros that this machine's runtimes can map. It takes no room on disk. */
    Path file(long byteSize);

    /**
     * Queues a kernel on a GPU, which runs its kernels one at a time. The code runs when the kernel's time is up, so its
     * leases must stay open until {@link #synchronize} returns.
     */
    void launch(int gpu, Duration time, Consumer<DeviceMemory> kernel);

    /** Waits for the kernels of a GPU, and throws what the first of them threw. Those queued behind it were dropped. */
    void synchronize(int gpu);

    /** Launches a kernel and waits for it. */
    default void run(int gpu, Duration time, Consumer<DeviceMemory> kernel) {
        launch(gpu, time, kernel);
        synchronize(gpu);
    }

    /** Injects a fault once, into the next operation that it applies to. A GPU is lost at once. */
    void inject(Fault fault);

    /** Injects a fault into each operation that it applies to with a probability, drawn from the machine's seed. */
    void inject(Fault fault, double probability);

    /** Injects no more faults, and ends stalls and throttling. Damaged bytes stay damaged and a lost GPU stays lost. */
    void stopFaults();

    /** Returns how many faults have struck. */
    long faultsInjected();

    /** Describes a machine. A runtime uses only the tiers that its own builder asks for. */
    interface Builder {
        /** Sets the number of GPUs, up to 64, and the memory of each. The default is one {@link Profile#H100_HBM}. */
        Builder gpus(int count, Profile memory);

        /** Sets each GPU's link to the host. The default is {@link Profile#PCIE_5_X16}. */
        Builder hostLink(Profile link);

        /** Gives each GPU a link to the others. By default copies between GPUs go through the host. */
        Builder peerLink(Profile link);

        /** Sets the host's memory. The default is {@link Profile#DDR5}. */
        Builder dram(Profile memory);

        /** Sets the CXL memory. The default is {@link Profile#CXL_3_X16}. */
        Builder cxl(Profile memory);

        /**
         * Sets the drives: one for mapped files, and one for each scratch folder, which is only a name. The default is
         * {@link Profile#NVME_GEN5}.
         */
        Builder nvme(Profile drive);

        /**
         * Sets what it costs to map a handle of a GPU's memory, of any size, and to unmap one. These calls overlap neither
         * one another nor that GPU's copies. The defaults are 38 and 26 µs, the means that the kvcached project's {@code
         * benchmarks/bench_vmm} gives for 2 MiB on an A100.
         */
        Builder mapping(Duration map, Duration unmap);

        /** Changes nothing, since each GPU always makes its {@linkplain #mapping mapping calls} one at a time. */
        Builder serialMapping();

        /**
         * Sets what it costs to create a handle and to release one, which are charged like {@linkplain #mapping mapping
         * calls}. The defaults are 193 µs, from the same source, and an assumed 23 µs.
         */
        Builder allocation(Duration create, Duration release);

        /**
         * Sets how long a GPU's driver is busy with each call to copy, which limits the rate of small copies. Bytes move
         * meanwhile. The default of 5 µs is assumed.
         */
        Builder copyCall(Duration time);

        /** Lets drives reach each GPU's memory directly, as GPUDirect Storage does. By default reads stop in DRAM. */
        Builder directStorage();

        /** Paces the machine by the wall clock, on threads of its own, for engines with several threads. */
        Builder realTime();

        /**
         * Counts bytes without storing them, so that any size runs in little memory. Times, counters and the checks of
         * kernels are as before. What the host reads means nothing, and a kernel gets empty segments.
         */
        Builder countOnly();

        /** Seeds the faults. The default is 0. */
        Builder seed(long seed);

        /** Makes a machine. */
        EmulatedMachine build();
    }
}
