package io.tiermem.core.kv;

import io.tiermem.api.Device;
import io.tiermem.api.KvCache;
import io.tiermem.core.kv.memory.SlabSource;
import io.tiermem.core.kv.store.FolderAccount;
import io.tiermem.core.region.HbmRoom;
import java.util.function.BooleanSupplier;

/** What a cache needs from its owner, the runtime or a tenant. The runtime never calls a cache under its own lock. */
public interface CacheOwner extends SlabSource, FolderAccount {
    /** Returns the most DRAM and CXL that the owner may hold. */
    long memoryLimit();

    /** Returns the HBM that sequences may reserve on a device, or throws if the device is not the owner's. */
    HbmRoom roomOn(Device device);

    /**
     * Notes a cache that is ready, to be closed with its owner. {@code shrink} gives back an idle slab, if it has one.
     */
    void opened(KvCache cache, BooleanSupplier shrink);

    void closed(KvCache cache);
}
