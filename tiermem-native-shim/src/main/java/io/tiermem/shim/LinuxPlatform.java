package io.tiermem.shim;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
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
import io.tiermem.shim.cuda.Gpus;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/** The real machine. Jobs run on daemon platform threads, one for each job that the core may have in flight. */
public final class LinuxPlatform implements Platform {
    /** The threads of a demand lane and a background lane. Each side has such a pair, and slices have another. */
    private static final int LANE_PAIR = 2 * QUEUE_DEPTH;

    private final HostLimits limits = HostLimits.system();
    private final Topology topology = Topology.system();
    private final AtomicBoolean closed = new AtomicBoolean();
    private final Rings rings;
    private final Fallbacks fallbacks;
    private final boolean allowDirect;
    private final SharedFrames dram;
    private final List<ScratchFile> drives = new ArrayList<>();
    private @Nullable Frames cxl;
    private Frames sharedDram;
    private List<DeviceStore> devices = List.of();
    private Workers workers = new Workers(2 * LANE_PAIR);

    /** Opens the platform, or throws if this is not a supported Linux or lacks a tier that the settings ask for. */
    public static LinuxPlatform open(Settings settings) {
        return open(settings, new Fallbacks(false), true);
    }

    static LinuxPlatform open(Settings settings, Fallbacks fallbacks, boolean allowDirect) {
        var _ = Abi.host();
        Libc.requireAccess();
        var platform = new LinuxPlatform(fallbacks, allowDirect);
        try {
            platform.openCxl(settings);
            for (Path folder : settings.scratch()) {
                platform.drives.add(ScratchFile.open(folder, fallbacks, allowDirect));
            }
            if (settings.gpus() != null) {
                platform.attach(Gpus.open(settings.gpus()));
            }
        } catch (RuntimeException | Error e) {
            platform.close();
            throw e;
        }
        return platform;
    }

    private LinuxPlatform(Fallbacks fallbacks, boolean allowDirect) {
        this.fallbacks = fallbacks;
        rings = new Rings(fallbacks);
        this.allowDirect = allowDirect;
        dram = new SharedFrames(Math.toIntExact(usableDram() / PAGE_SIZE), fallbacks);
        sharedDram = dram;
    }

    private void attach(Gpus gpus) {
        sharedDram = new SharedWithGpus(dram, gpus);
        devices = gpus.stores();
        workers = new Workers(LANE_PAIR * (2 + devices.size()));
    }

    /** Linux counts nodes without CPUs in the machine's memory, and they are not DRAM. */
    long usableDram() {
        return Math.min(limits.usableMemory(), topology.dram(limits.physicalMemory()));
    }

    private void openCxl(Settings settings) {
        Path device = settings.cxlDevice();
        if (device != null && settings.cxlNode() >= 0) {
            throw new TierMemException(
                    Reason.BAD_INPUT,
                    "The CXL tier cannot be both node " + settings.cxlNode() + " and " + device + "; name one of them");
        } else if (device != null) {
            cxl = DaxFrames.open(device, topology);
        } else if (settings.cxl() || settings.cxlNode() >= 0) {
            Topology.Node node = settings.cxlNode() >= 0 ? topology.node(settings.cxlNode()) : topology.discover();
            cxl = NodeFrames.open(node, limits.usableMemory(), fallbacks);
            NodePolicy.preferUnlessSet(dram.address(0), dram.capacity() * PAGE_SIZE, topology.dramNodes(node));
        }
    }

    @Override
    public long pageSize() {
        return PAGE_SIZE;
    }

    @Override
    public boolean emulated() {
        return false;
    }

    @Override
    public long nanoTime() {
        return System.nanoTime();
    }

    @Override
    public long currentTimeMillis() {
        return System.currentTimeMillis();
    }

    @Override
    public Signal newSignal() {
        var latch = new CountDownLatch(1);
        return new Signal() {
            @Override
            public void fire() {
                latch.countDown();
            }

            @Override
            public void await(long timeoutNanos) throws InterruptedException {
                var _ = latch.await(timeoutNanos, TimeUnit.NANOSECONDS);
            }
        };
    }

    @Override
    public FrameStore dram() {
        return sharedDram;
    }

    @Override
    public @Nullable FrameStore cxl() {
        return cxl;
    }

    @Override
    public List<Drive> drives() {
        return List.copyOf(drives);
    }

    /**
     * Half of the usable memory: the JVM's heap takes up to a quarter by default, and the engine needs some. A CXL
     * node counts toward a container's limit as DRAM does, so its own default, half of it, is taken off first.
     */
    @Override
    public long defaultDramBudget() {
        long node = cxl instanceof NodeFrames ? cxl.capacity() * PAGE_SIZE / 2 : 0;
        return Math.min(usableDram(), limits.usableMemory() - node) / 2;
    }

    /** A devdax device is not charged to a container, and is no part of the machine's memory. */
    @Override
    public long hostMemoryLimit() {
        return cxl instanceof NodeFrames ? limits.usableMemory() : Long.MAX_VALUE;
    }

    @Override
    public List<DeviceStore> devices() {
        return devices;
    }

    @Override
    public Runnable after(long delayNanos, Runnable action) {
        var calledOff = new CountDownLatch(1);
        Thread.ofVirtual().name("tiermem-timer").start(() -> {
            try {
                if (!calledOff.await(delayNanos, TimeUnit.NANOSECONDS)) {
                    action.run();
                }
            } catch (InterruptedException _) {
                Thread.currentThread().interrupt();
            }
        });
        return calledOff::countDown;
    }

    @Override
    public long mappingLimit() {
        return limits.spareMappings();
    }

    @Override
    public FileSpace map(Path file) {
        return MappedFile.open(file, fallbacks, rings, allowDirect);
    }

    @Override
    public Folder folder(Path path) {
        return new LockedFolder(path, fallbacks, allowDirect);
    }

    @Override
    public Space reserve(long byteSize) {
        return new WritableSpace(byteSize);
    }

    @Override
    public void submit(@Nullable Place from, @Nullable Place to, long bytes, boolean demand, Runnable job) {
        workers.submit(job);
    }

    @Override
    public void close() {
        if (closed.getAndSet(true)) {
            return;
        }
        workers.close();
        rings.close();
        sharedDram.close(); // With the GPUs, whose copies may be using the other tiers.
        drives.forEach(ScratchFile::close);
        if (cxl != null) {
            cxl.close();
        }
    }
}
