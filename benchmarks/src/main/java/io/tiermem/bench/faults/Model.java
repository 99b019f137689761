package io.tiermem.bench.faults;

import static io.tiermem.bench.faults.World.PAGE;

import io.tiermem.api.Lease;
import io.tiermem.api.Plan;
import io.tiermem.api.Range;
import io.tiermem.api.Region;
import io.tiermem.api.Stats;
import io.tiermem.api.Tenant;
import io.tiermem.api.Tier;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.function.Consumer;

/** What must be true: a plain array for each region, and the leases that are open. Its checks throw on a violation. */
final class Model {
    /** A region and the bytes that it must have. */
    static final class Buffer {
        final Tenant owner;
        final Region region;
        final MemorySegment expected;
        final Map<Integer, Plan> plans = new HashMap<>();
        final Map<Integer, Plan> streams = new HashMap<>();
        final Map<Integer, Long> addresses = new HashMap<>();
        /** The sides that a write has been asked for on. */
        final BitSet writers = new BitSet();

        boolean closed;

        Buffer(Tenant owner, Region region, MemorySegment expected) {
            this.owner = owner;
            this.region = region;
            this.expected = expected;
        }

        int size() {
            return (int) region.byteSize();
        }
    }

    enum Use {
        READ,
        WRITE,
        OVERWRITE
    }

    record Part(Buffer buffer, int offset, int length, Use use) {
        Range range() {
            Range range = buffer.region.slice(offset, length);
            return use == Use.READ ? range : use == Use.WRITE ? range.forWrite() : range.forOverwrite();
        }

        boolean sharesAPageWith(Part other) {
            return buffer.equals(other.buffer)
                    && length > 0
                    && other.length > 0
                    && offset / PAGE <= (other.offset + other.length - 1) / PAGE
                    && other.offset / PAGE <= (offset + length - 1) / PAGE;
        }

        @Override
        public String toString() {
            return use + " " + buffer.owner.name() + ":" + range();
        }
    }

    /** @param stable whether its addresses must be those of every other such lease */
    record Held(int side, List<Part> parts, Lease lease, boolean stable) {
        Held(int side, List<Part> parts, Lease lease) {
            this(side, parts, lease, true);
        }
    }

    final List<Held> held = new ArrayList<>();
    long leases;
    private final World world;
    private final SplittableRandom random;

    Model(World world, SplittableRandom random) {
        this.world = world;
        this.random = random;
    }

    static void require(boolean holds, String otherwise) {
        if (!holds) {
            throw new AssertionError(otherwise);
        }
    }

    /** Takes in a lease that was just granted. */
    void granted(Held lease) {
        leases++;
        for (Held other : held) {
            for (Part a : lease.side == other.side ? List.<Part>of() : lease.parts) {
                for (Part b : other.parts) {
                    require(
                            !a.sharesAPageWith(b) || (a.use == Use.READ && b.use == Use.READ),
                            "two sides hold " + a + " and " + b);
                }
            }
        }
        held.add(lease);
        for (int i = 0; i < lease.parts.size(); i++) {
            Part part = lease.parts.get(i);
            long base = lease.lease.address(i) - part.offset;
            require(
                    part.length == 0
                            || !lease.stable
                            || part.buffer.addresses.computeIfAbsent(lease.side, _ -> base) == base,
                    part + " has moved");
            if (part.use == Use.OVERWRITE) {
                scribble(lease, i);
            }
        }
        verify(lease);
    }

    /** Checks a lease's bytes again, writes to it if it may, and closes it. */
    void close(Held lease) {
        verify(lease);
        for (int i = 0; i < lease.parts.size(); i++) {
            if (lease.parts.get(i).use != Use.READ) {
                scribble(lease, i);
            }
        }
        held.remove(lease);
        lease.lease.close();
    }

    private void verify(Held lease) {
        for (int i = 0; i < lease.parts.size(); i++) {
            Part part = lease.parts.get(i);
            touch(
                    lease,
                    i,
                    false,
                    bytes -> require(
                            bytes.mismatch(part.buffer.expected.asSlice(part.offset, part.length)) < 0,
                            "wrong bytes on side " + lease.side + " in " + part));
        }
    }

    private void scribble(Held lease, int index) {
        Part part = lease.parts.get(index);
        byte[] noise = new byte[part.length];
        random.nextBytes(noise);
        touch(lease, index, true, bytes -> {
            bytes.copyFrom(MemorySegment.ofArray(noise));
            part.buffer.expected.asSlice(part.offset).copyFrom(bytes);
        });
    }

    private void touch(Held lease, int index, boolean write, Consumer<MemorySegment> action) {
        world.touch(lease.side, lease.lease, index, lease.parts.get(index).length, write, action);
    }

    /** Checks every budget and quota, and that each side with an open lease has pins. */
    void checkBooks(long mappedPerTenant, long folderQuota) {
        List<Stats> sides = new ArrayList<>(List.of(world.memory.stats()));
        world.memory.devices().forEach(device -> sides.add(device.stats()));
        sides.forEach(stats -> checkBooks(stats, world.tenants.size() * mappedPerTenant, folderQuota));
        world.tenants.forEach(tenant -> checkBooks(tenant.stats(), mappedPerTenant, folderQuota));
        for (Held lease : held) {
            Stats stats = sides.get(lease.side);
            long pinned = lease.side == 0 ? stats.pinned(Tier.DRAM) + stats.pinned(Tier.CXL) : stats.pinned(Tier.HBM);
            require(lease.parts.stream().allMatch(part -> pinned >= part.length), "a lease has lost its pins");
        }
    }

    private static void checkBooks(Stats stats, long mapped, long folderQuota) {
        for (Tier tier : Tier.values()) {
            long used = stats.used(tier) - (tier == Tier.NVME ? mapped : 0);
            if (stats.pinned(tier) > used
                    || used + stats.reserved(tier) - (tier == Tier.NVME ? folderQuota : 0) > stats.budget(tier)) {
                throw new AssertionError(tier + " holds " + used + " of " + stats.budget(tier) + ", with "
                        + stats.pinned(tier) + " pinned");
            }
        }
    }
}
