package io.tiermem.shim.cuda;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;

import io.tiermem.shim.cuda.Handles.Handle;
import java.lang.foreign.Arena;
import java.lang.foreign.ValueLayout;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentSkipListMap;

/** The memory behind the addresses of one space, and the GPUs that may use it. */
final class Mappings {
    private static final int READ_WRITE = 3;

    private final Gpu gpu;
    private final Context context;
    private final NavigableMap<Long, Mapping> byAddress = new ConcurrentSkipListMap<>();

    /** One handle at an address. A run's handle belongs to its mapping, where a frame's stays with the frame. */
    record Mapping(long address, Handle handle, boolean run, Set<Gpu> peers) {
        long byteSize() {
            return handle.byteSize();
        }
    }

    Mappings(Gpu gpu) {
        this.gpu = gpu;
        context = gpu.context;
    }

    /** The context must be current. */
    void mapFrame(long address, int frame) {
        map(address, gpu.handles.of(frame), false);
    }

    /** The context must be current. */
    void mapRun(long address, long byteSize) {
        Handle handle = gpu.handles.take(byteSize);
        try {
            map(address, handle, true);
        } catch (RuntimeException e) {
            gpu.handles.keepAsSpare(handle);
            throw e;
        }
    }

    private void map(long address, Handle handle, boolean run) {
        context.check(Call.MAP, address, handle.byteSize(), 0, handle.id(), 0);
        var mapping = new Mapping(address, handle, run, ConcurrentHashMap.newKeySet(0));
        int result = context.note(grant(mapping, gpu));
        if (result != 0) {
            context.call(Call.UNMAP, address, handle.byteSize());
            throw context.failure(Call.SET_ACCESS, result);
        }
        byAddress.put(address, mapping);
    }

    /** A failure may be a peer's, so it does not mark this context as lost. */
    private int grant(Mapping mapping, Gpu user) {
        try (Arena arena = Arena.ofConfined()) {
            long access = arena.allocateFrom(ValueLayout.JAVA_INT, Handles.ON_DEVICE, user.context.device, READ_WRITE)
                    .address();
            return context.driver.call(Call.SET_ACCESS, mapping.address, mapping.byteSize(), access, 1);
        }
    }

    /** Lets a peer use the mapping at an address, which access between contexts does not cover. Returns whether it may. */
    boolean openTo(Gpu peer, long address) {
        Mapping mapping = at(address);
        if (context.lost() || peer.context.lost()) {
            return false;
        } else if (!peer.equals(gpu) && !mapping.peers.contains(peer)) {
            int result = context.with(() -> grant(mapping, peer));
            if (result != 0) {
                gpu.closeTo(peer, result);
                return false;
            }
            mapping.peers.add(peer);
        }
        return true;
    }

    Mapping at(long address) {
        Map.Entry<Long, Mapping> entry = byAddress.floorEntry(address);
        if (entry == null || address - entry.getKey() >= entry.getValue().byteSize()) {
            throw new IllegalStateException("No memory is installed at 0x" + Long.toHexString(address));
        }
        return entry.getValue();
    }

    /** Does nothing if the address is vacant. */
    void unmap(long address, long byteSize) {
        Mapping mapping = byAddress.get(address);
        if (mapping == null) {
            return;
        } else if (mapping.byteSize() != byteSize) {
            throw new IllegalStateException(
                    "A run of " + mapping.byteSize() / PAGE_SIZE + " pages is vacated whole or not at all");
        }
        int result = context.free(Call.UNMAP, address, byteSize);
        if (result != 0 && !context.lost()) {
            throw context.failure(Call.UNMAP, result);
        }
        byAddress.remove(address);
        if (mapping.run) {
            gpu.handles.keepAsSpare(mapping.handle);
        }
    }

    /** Unmaps everything, and frees the memory of the runs. The context must be current. */
    void close() {
        for (Mapping mapping : byAddress.values()) {
            context.call(Call.UNMAP, mapping.address, mapping.byteSize());
            if (mapping.run) {
                context.call(Call.RELEASE, mapping.handle.id());
            }
        }
        byAddress.clear();
    }
}
