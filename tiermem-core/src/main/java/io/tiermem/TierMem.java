package io.tiermem;

import io.tiermem.api.Backend;
import io.tiermem.api.Sizes;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.TieredMemory;
import io.tiermem.api.spi.FrameStore;
import io.tiermem.api.spi.Machine;
import io.tiermem.api.spi.Platform;
import io.tiermem.api.spi.Settings;
import io.tiermem.core.Options;
import io.tiermem.core.RuntimeCore;
import io.tiermem.core.region.HostBudgets;
import io.tiermem.shim.LinuxPlatform;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Builds a {@link TieredMemory}. Every setting has a default.
 *
 * {@snippet :
 * try (TieredMemory memory = TierMem.builder().dram("8GiB").build()) {
 *     Region weights = memory.map(file);
 * }
 * }
 */
public final class TierMem {
    private long dram = -1;
    private long hbm = -1;
    private @Nullable List<Integer> gpus;
    private long cxl = -1;
    private int cxlNode = -1;
    private @Nullable Path cxlDevice;
    private List<Path> scratch = List.of();
    private long nvme = Long.MAX_VALUE;
    private long writesPerDay = Long.MAX_VALUE;
    private boolean checkedLeases = true;
    private Duration timeout = Duration.ofSeconds(60);
    private Machine machine = LinuxPlatform::open;

    private TierMem() {}

    /** Returns a builder with the defaults. */
    public static TierMem builder() {
        return new TierMem();
    }

    /** Sets the DRAM budget from text that {@link Sizes#parse} reads, such as {@code "8GiB"}. */
    public TierMem dram(String size) {
        return dram(Sizes.parse(size));
    }

    /**
     * Sets the DRAM budget, rounded down to whole pages. Memory is taken as it is used. The default is half of the
     * machine's memory, or of the container's limit.
     */
    public TierMem dram(long bytes) {
        dram = positive(bytes, "A DRAM budget");
        return this;
    }

    /** Sets the HBM budget from text that {@link Sizes#parse} reads. See {@link #hbm(long)}. */
    public TierMem hbm(String size) {
        return hbm(Sizes.parse(size));
    }

    /** Adds an HBM tier with this budget on each GPU: on all of them, unless {@link #gpus} names some. */
    public TierMem hbm(long bytes) {
        hbm = positive(bytes, "An HBM budget");
        return this;
    }

    /**
     * Adds an HBM tier on some GPUs, by their CUDA ordinals. By default its budget leaves room for the engine's own.
     */
    public TierMem gpus(int... ordinals) {
        if (ordinals.length == 0
                || Arrays.stream(ordinals).filter(n -> n >= 0).distinct().count() < ordinals.length) {
            throw badInput("Cannot use the GPUs " + Arrays.toString(ordinals) + "; name each once, counting from 0");
        }
        gpus = Arrays.stream(ordinals).boxed().toList();
        return this;
    }

    /** Sets the CXL budget from text that {@link Sizes#parse} reads. See {@link #cxl(long)}. */
    public TierMem cxl(String size) {
        return cxl(Sizes.parse(size));
    }

    /**
     * Adds a CXL tier with this budget. It is on the NUMA node that sysfs shows to be CXL memory, unless {@link
     * #cxlNode} or {@link #cxlDevice} names a place. A node and DRAM share a container's memory limit, and budgets that
     * together pass it are cut, with a warning.
     */
    public TierMem cxl(long bytes) {
        cxl = positive(bytes, "A CXL budget");
        return this;
    }

    /** Adds a CXL tier on a NUMA node. Its default budget is half of the node. */
    public TierMem cxlNode(int node) {
        if (node < 0 || cxlDevice != null) {
            throw badInput("Cannot put the CXL tier on node " + node + "; name one node from 0 up, or one device");
        }
        cxlNode = node;
        return this;
    }

    /** Adds a CXL tier on a devdax device, whose contents are overwritten. Its default budget is the whole device. */
    public TierMem cxlDevice(Path device) {
        if (cxlNode >= 0) {
            throw badInput("The CXL tier is already on node " + cxlNode + "; name a node or a device, not both");
        }
        cxlDevice = device;
        return this;
    }

    /**
     * Adds an NVMe tier for writable memory, striped over some folders, best one on each drive. Its files have no
     * names, and vanish with the process. Without it, writable memory must fit in DRAM and CXL.
     */
    public TierMem scratch(Path... folders) {
        if (folders.length == 0) {
            throw badInput("No scratch folder was named; name at least one");
        }
        scratch = List.of(folders);
        return this;
    }

    /** Limits the scratch space, in text that {@link Sizes#parse} reads. By default it may fill the drives. */
    public TierMem nvme(String size) {
        nvme = positive(Sizes.parse(size), "An NVMe budget");
        return this;
    }

    /**
     * Limits the bytes that this runtime writes to scratch and KV folders in any 24 hours, to spare the drives. At the
     * limit new KV blocks and dirty pages stay in memory, and a lease that needs the latter's frames times out. {@link
     * io.tiermem.api.Stats#bytesWritten} has the total.
     */
    public TierMem writesPerDay(String size) {
        writesPerDay = positive(Sizes.parse(size), "A write budget");
        return this;
    }

    /**
     * Sets whether a segment of writable memory throws when it is used after its lease has closed. That is the default,
     * and makes each such close a JVM handshake. Without it, such a use may crash the process or lose data.
     */
    public TierMem checkedLeases(boolean checked) {
        checkedLeases = checked;
        return this;
    }

    /** Sets how long a lease may wait. The default is 60 seconds. */
    public TierMem timeout(Duration timeout) {
        if (!timeout.isPositive()) {
            throw new TierMemException(Reason.BAD_INPUT, "The timeout is " + timeout + "; make it positive");
        }
        this.timeout = timeout;
        return this;
    }

    /** Runs on an emulated machine. Without this the tiers are real, and need Linux. */
    public TierMem backend(Backend backend) {
        if (!(backend instanceof Machine given)) {
            throw new TierMemException(
                    Reason.BAD_INPUT, backend + " is not one of tiermem's backends; use EmulatedMachine.create()");
        }
        machine = given;
        return this;
    }

    /**
     * Starts a runtime.
     *
     * @throws TierMemException if this host cannot give what was asked for
     */
    public TieredMemory build() {
        if (scratch.isEmpty() && nvme < Long.MAX_VALUE) {
            throw badInput("An NVMe limit is set, but there is no scratch folder; call scratch(folder)");
        }
        boolean hasCxl = cxl > 0 || cxlNode >= 0 || cxlDevice != null;
        Platform platform = machine.open(
                new Settings(hasCxl, cxlNode, cxlDevice, scratch, gpus == null && hbm > 0 ? List.of() : gpus));
        try {
            FrameStore far = platform.cxl();
            long wholeCxl = far == null ? 0 : far.capacity() * platform.pageSize();
            var budgets = HostBudgets.settle(platform, dram, cxl, cxlDevice != null ? wholeCxl : wholeCxl / 2);
            return RuntimeCore.start(
                    platform,
                    new Options(
                            hbm,
                            budgets.dram(),
                            budgets.cxl(),
                            nvme,
                            writesPerDay,
                            checkedLeases,
                            TimeUnit.NANOSECONDS.convert(timeout)));
        } catch (RuntimeException e) {
            platform.close();
            throw e;
        }
    }

    private static long positive(long bytes, String what) {
        if (bytes <= 0) {
            throw badInput(what + " of " + bytes + " bytes holds nothing; give at least 2 MiB");
        }
        return bytes;
    }

    private static TierMemException badInput(String message) {
        return new TierMemException(Reason.BAD_INPUT, message);
    }
}
