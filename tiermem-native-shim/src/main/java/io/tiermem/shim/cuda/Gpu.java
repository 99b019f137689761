package io.tiermem.shim.cuda;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;

import io.tiermem.api.Tier;
import io.tiermem.api.spi.DeviceSpace;
import io.tiermem.api.spi.DeviceStore;
import java.lang.foreign.Arena;
import java.lang.foreign.ValueLayout;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One GPU as a tier. */
final class Gpu implements DeviceStore {
    private static final Logger LOG = LoggerFactory.getLogger("io.tiermem");

    final Gpus group;
    final Context context;
    final Handles handles;

    private final String name;
    private final int capacity;
    private final long freeAtStart;
    /** The other GPUs that have a path to its memory. Each is granted a mapping when it first copies from it. */
    private final List<Gpu> peers = new CopyOnWriteArrayList<>();

    private final Lane demand;
    private final Lane background;

    /** What the copies of one urgency use. The two share nothing, so neither queues behind the other. */
    record Lane(Streams streams, Staging staging) {}

    /** Opens a GPU whose context is current. What it takes from the driver is freed when the group closes. */
    Gpu(Gpus group, Context context) {
        this.group = group;
        this.context = context;
        name = context.driver.name(context.device);
        capacity = Math.toIntExact(context.driver.memory(context.device) / PAGE_SIZE);
        handles = new Handles(context, group.chores);
        group.onClose(handles::close);
        demand = openLane(true);
        background = openLane(false);
        try (Arena arena = Arena.ofConfined()) {
            freeAtStart = context.get(
                    Call.MEMORY_INFO, arena.allocate(ValueLayout.JAVA_LONG).address());
        }
    }

    private Lane openLane(boolean urgent) {
        var streams = new Streams(context);
        var lane = new Lane(streams, new Staging(context, streams));
        group.onClose(lane.staging::close);
        group.onClose(lane.streams::close);
        lane.streams.open(urgent);
        lane.staging.pin();
        return lane;
    }

    Lane lane(boolean urgent) {
        return urgent ? demand : background;
    }

    /** Lets another GPU read this one's memory, if there is a path between them. */
    void meet(Gpu other) {
        if (!equals(other) && context.get(Call.CAN_ACCESS_PEER, other.context.device, context.device) != 0) {
            peers.add(other);
        }
    }

    /** Notes that the driver would not let a peer use this GPU's memory. */
    void closeTo(Gpu peer, int result) {
        if (peers.remove(peer)) {
            LOG.warn(
                    "{} cannot open its memory to {} ({}), which now copies through the host; check nvidia-smi",
                    this,
                    peer,
                    context.driver.describe(result));
        }
    }

    @Override
    public Tier tier() {
        return Tier.HBM;
    }

    @Override
    public int ordinal() {
        return context.ordinal;
    }

    @Override
    public String name() {
        return name;
    }

    @Override
    public int capacity() {
        return capacity;
    }

    /** The engine needs the rest for its kernels and their working memory. */
    @Override
    public long defaultBudget() {
        return freeAtStart / 5 * 4 / PAGE_SIZE * PAGE_SIZE;
    }

    @Override
    public boolean reaches(DeviceStore peer) {
        return peer instanceof Gpu source && (equals(source) || source.peers.contains(this));
    }

    @Override
    public boolean readsDrivesDirectly() {
        return group.drives.direct();
    }

    @Override
    public void releaseSpares() {
        handles.releaseSpares();
    }

    @Override
    public DeviceSpace reserve(long byteSize, Pins pins) {
        return new GpuSpace(this, byteSize);
    }

    @Override
    public void release(int frame) {
        handles.release(frame);
    }

    @Override
    public String toString() {
        return context + " (" + name + ")";
    }
}
