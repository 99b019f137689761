package io.tiermem.bench.faults;

import io.tiermem.TierMem;
import io.tiermem.api.Device;
import io.tiermem.api.Lease;
import io.tiermem.api.Side;
import io.tiermem.api.Tenant;
import io.tiermem.api.Tier;
import io.tiermem.api.TieredMemory;
import io.tiermem.sim.EmulatedMachine;
import io.tiermem.sim.Fault;
import io.tiermem.sim.Profile;
import io.tiermem.sim.internal.Emulator;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.Consumer;

/** A random machine with a runtime on it, and the faults that it suffers. Pages are tiny and frames few. */
final class World {
    static final int PAGE = 256;
    static final long BUDGET = 12L * PAGE;

    private static final int LARGE = 16;
    private static final long LARGE_HBM = 520L * PAGE;

    final EmulatedMachine machine;
    final TieredMemory memory;
    final List<Tenant> tenants;
    final List<Tier> tiers = new ArrayList<>(List.of(Tier.DRAM));
    final int gpus;
    /** How many times larger the budgets and ranges are. Only a large HBM budget moves pages in large handles. */
    final int scale;

    boolean faulty;
    /** Whether scratch may hold wrong bytes. */
    boolean corrupting;

    /** The side that is gone, or -1. */
    int lostSide = -1;

    World(SplittableRandom random) {
        gpus = random.nextInt(4);
        scale = gpus > 0 && random.nextInt(6) == 0 ? LARGE : 1;
        EmulatedMachine.Builder hardware = Emulator.builder(PAGE)
                .gpus(Math.max(1, gpus), Profile.H100_HBM.withCapacity(1 << 20))
                .allocation(Duration.ofNanos(random.nextInt(200_000 / scale)), Duration.ofNanos(5_000));
        hardware = random.nextBoolean() ? hardware.directStorage() : hardware;
        machine = (random.nextBoolean() ? hardware.peerLink(Profile.NVLINK_4) : hardware)
                .seed(random.nextLong())
                .build();
        TierMem builder = TierMem.builder()
                .backend(machine)
                .dram(BUDGET * scale)
                .timeout(Duration.ofMillis(5))
                .checkedLeases(false);
        if (gpus > 0) {
            tiers.add(Tier.HBM);
            builder = builder.hbm(scale == LARGE ? LARGE_HBM : BUDGET / 2 * (1 + random.nextInt(2)));
        }
        if (random.nextBoolean()) {
            tiers.add(Tier.CXL);
            builder = builder.cxl(BUDGET * scale);
        }
        if (random.nextInt(4) > 0) {
            tiers.add(Tier.NVME);
            builder = builder.scratch(Path.of("a"), Path.of("b")).nvme(32 * scale + "KiB");
        }
        memory = builder.build();
        tenants = List.of(memory.tenant("x"), memory.tenant("y"));
    }

    /** Side 0 is the host, and side n is GPU n - 1. */
    static Side side(Tenant tenant, int side) {
        return side == 0 ? tenant : device(tenant, side);
    }

    static Device device(Tenant tenant, int side) {
        return tenant.devices().get(side - 1);
    }

    /** Reads or writes the start of one range of a lease: in place, or in a kernel. */
    void touch(int side, Lease lease, int index, long length, boolean write, Consumer<MemorySegment> action) {
        if (length == 0 || side == lostSide) {
            return;
        } else if (side == 0) {
            action.accept(lease.segment(index).asSlice(0, length));
            return;
        }
        long address = lease.address(index);
        machine.run(
                side - 1,
                Duration.ZERO,
                gpu -> action.accept(write ? gpu.write(address, length) : gpu.read(address, length)));
    }

    /** Turns on a random subset of the faults, since some bugs show only while others stay away. */
    void startFaults(SplittableRandom random) {
        List<Fault> faults = new ArrayList<>(List.of(Fault.shortRead(), Fault.refusedRead()));
        for (Tier tier : Tier.values()) {
            faults.add(Fault.error(tier));
            faults.add(Fault.full(tier));
            faults.add(Fault.stall(tier, Duration.ofNanos(1 + random.nextInt(8_000_000))));
            faults.add(Fault.throttle(tier, 0.001, Duration.ofMillis(1)));
        }
        corrupting = random.nextInt(4) == 0;
        if (corrupting) {
            faults.addAll(List.of(Fault.bitFlip(), Fault.misdirectedWrite(), Fault.tornWrite()));
        }
        for (Fault fault : faults) {
            if (random.nextInt(3) == 0) {
                machine.inject(fault, random.nextDouble(0.005, 0.15));
            }
        }
        faulty = true;
    }

    void loseGpu(int gpu) {
        lostSide = gpu + 1;
        faulty = true;
        machine.inject(Fault.lost(gpu));
    }
}
