package io.tiermem.sim;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.function.Consumer;

/** What one kernel sees of its GPU. */
record KernelView(Gpu gpu, Arena lifetime) implements DeviceMemory {
    static void run(Gpu gpu, Consumer<DeviceMemory> kernel) {
        gpu.requirePresent();
        try (Arena lifetime = Arena.ofConfined()) {
            kernel.accept(new KernelView(gpu, lifetime));
        }
    }

    @Override
    public MemorySegment read(long address, long byteSize) {
        return access(address, byteSize, false).asReadOnly();
    }

    @Override
    public MemorySegment write(long address, long byteSize) {
        return access(address, byteSize, true);
    }

    private MemorySegment access(long address, long byteSize, boolean write) {
        if (byteSize < 0) {
            throw Checks.badInput("A kernel asked for " + byteSize + " bytes; give zero or more");
        }
        return byteSize == 0 ? Addresses.NOTHING : gpu.spaceAt(address).access(address, byteSize, write, lifetime);
    }
}
