package io.tiermem.llama.internal.ffi;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.Set;

/** ggml's compute threads. Without a pool, each part of a graph would start threads of its own. */
public final class ThreadPool implements AutoCloseable {
    private final Libllama library;
    private final int threads;
    private final long pointer;

    public ThreadPool(Libllama library) {
        this.library = library;
        threads = Math.clamp(Integer.getInteger("tiermem.llama.threads", physicalCores()), 1, 512);
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment params = arena.allocate(Release.THREAD_POOL.layout());
            library.call("ggml_threadpool_params_init", params.address(), threads);
            pointer = library.callCpu("ggml_threadpool_new", params.address());
        }
    }

    /** A second thread on a core only slows these kernels down. */
    private static int physicalCores() {
        int processors = Runtime.getRuntime().availableProcessors();
        Set<String> cores = new HashSet<>();
        try {
            for (int cpu = 0; ; cpu++) {
                cores.add(Files.readString(Path.of("/sys/devices/system/cpu/cpu" + cpu, "topology/thread_siblings")));
            }
        } catch (IOException _) {
            return cores.isEmpty() ? processors : Math.min(processors, cores.size());
        }
    }

    public int threads() {
        return threads;
    }

    public long pointer() {
        return pointer;
    }

    @Override
    public void close() {
        library.callCpu("ggml_threadpool_free", pointer);
    }
}
