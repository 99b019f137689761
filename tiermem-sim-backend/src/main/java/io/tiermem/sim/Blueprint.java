package io.tiermem.sim;

import static io.tiermem.sim.Checks.badInput;

import io.tiermem.api.Sizes;
import io.tiermem.api.TieredMemory;
import io.tiermem.sim.spi.PageSizeSetting;
import java.time.Duration;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The settings of a machine, which copies them when it is built. */
final class Blueprint implements EmulatedMachine.Builder, PageSizeSetting {
    private static final int MOST_GPUS = 64;

    long pageSize = TieredMemory.PAGE_SIZE;
    int gpus = 1;
    Profile hbm = Profile.H100_HBM;
    Profile hostLink = Profile.PCIE_5_X16;

    @Nullable
    Profile peerLink;

    Profile dram = Profile.DDR5;
    Profile cxl = Profile.CXL_3_X16;
    Profile nvme = Profile.NVME_GEN5;
    long mapNanos = 38_000;
    long unmapNanos = 26_000;
    long createNanos = 193_000;
    long releaseNanos = 23_000;
    long copyCallNanos = 5_000;
    boolean directStorage;
    boolean realTime;
    boolean countOnly;
    long seed;

    @Override
    public void pageSize(long bytes) {
        pageSize = bytes;
    }

    @Override
    public EmulatedMachine.Builder gpus(int count, Profile memory) {
        if (count < 0 || count > MOST_GPUS) {
            throw badInput("Cannot emulate " + count + " GPUs; give from 0 to " + MOST_GPUS);
        }
        hbm = holding(memory, "a GPU's memory");
        gpus = count;
        return this;
    }

    @Override
    public EmulatedMachine.Builder hostLink(Profile link) {
        hostLink = Objects.requireNonNull(link, "link");
        return this;
    }

    @Override
    public EmulatedMachine.Builder peerLink(Profile link) {
        peerLink = Objects.requireNonNull(link, "link");
        return this;
    }

    @Override
    public EmulatedMachine.Builder dram(Profile memory) {
        dram = holding(memory, "DRAM");
        return this;
    }

    @Override
    public EmulatedMachine.Builder cxl(Profile memory) {
        cxl = holding(memory, "CXL memory");
        return this;
    }

    @Override
    public EmulatedMachine.Builder nvme(Profile drive) {
        nvme = holding(drive, "a drive");
        return this;
    }

    private Profile holding(Profile profile, String role) {
        if (profile.capacity() < pageSize) {
            throw badInput(profile.name() + " holds " + Sizes.format(profile.capacity()) + ", so it cannot be " + role
                    + "; give it at least " + Sizes.format(pageSize) + " through withCapacity");
        }
        return profile;
    }

    @Override
    public EmulatedMachine.Builder mapping(Duration map, Duration unmap) {
        mapNanos = Checks.nanos(map, "Mapping");
        unmapNanos = Checks.nanos(unmap, "Unmapping");
        return this;
    }

    @Override
    public EmulatedMachine.Builder serialMapping() {
        return this;
    }

    @Override
    public EmulatedMachine.Builder allocation(Duration create, Duration release) {
        createNanos = Checks.nanos(create, "Creating a handle");
        releaseNanos = Checks.nanos(release, "Releasing a handle");
        return this;
    }

    @Override
    public EmulatedMachine.Builder copyCall(Duration time) {
        copyCallNanos = Checks.nanos(time, "A call to copy");
        return this;
    }

    @Override
    public EmulatedMachine.Builder directStorage() {
        directStorage = true;
        return this;
    }

    @Override
    public EmulatedMachine.Builder realTime() {
        realTime = true;
        return this;
    }

    @Override
    public EmulatedMachine.Builder countOnly() {
        countOnly = true;
        return this;
    }

    @Override
    public EmulatedMachine.Builder seed(long seed) {
        this.seed = seed;
        return this;
    }

    @Override
    public EmulatedMachine build() {
        return new EmulatedHost(this);
    }
}
