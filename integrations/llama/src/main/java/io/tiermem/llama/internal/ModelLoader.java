package io.tiermem.llama.internal;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Remedies;
import io.tiermem.llama.internal.ffi.Libllama;
import io.tiermem.llama.internal.ffi.Native;
import io.tiermem.llama.internal.ffi.Struct;
import io.tiermem.models.ModelFiles;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;

/** Has llama.cpp load a model for the CPU, and returns its pointer. Our own reader has checked the files by then. */
final class ModelLoader {
    private ModelLoader() {}

    /** Loads the real files, as stock llama.cpp does. */
    static long loadStock(Libllama library, ModelFiles files, boolean repack) {
        return load(library, files, files.files(), Map.of("use_extra_bufts", repack ? 1L : 0L), _ -> {}, () -> true);
    }

    /** Reads and repacks the real files. Nothing is mapped, so no weight lies in the page cache. */
    static long loadRepacked(Libllama library, ModelFiles files) {
        return load(library, files, files.files(), library.release().directReading(), _ -> {}, () -> true);
    }

    /** Loads a model without reading its weights. Its tensors point at nothing useful until they are given bytes. */
    static long loadHollow(Libllama library, ModelFiles files) {
        var settings = new HashMap<>(library.release().plainMapping());
        settings.put("use_extra_bufts", 0L);
        try (var twin = new SparseTwin(files)) {
            Consumer<String> onLog = line -> {
                if (line.contains("loaded meta data")) {
                    twin.shrink();
                }
            };
            try {
                return load(library, files, twin.files(), settings, onLog, twin::restore);
            } catch (TierMemException e) {
                twin.check();
                throw e;
            }
        } catch (IOException e) {
            throw new TierMemException(
                    Reason.IO,
                    "Cannot copy the header of " + files.files().getFirst() + " to a sparse temporary file (" + e
                            + "); " + Remedies.of(e, "set java.io.tmpdir to a writable folder"),
                    e);
        }
    }

    private static long load(
            Libllama library,
            ModelFiles files,
            List<Path> paths,
            Map<String, Long> settings,
            Consumer<String> onLog,
            BooleanSupplier onProgress) {
        Struct struct = library.modelParams();
        // A failed assertion leaves the call unfinished, so its memory is left to the collector.
        Arena arena = Arena.ofAuto();
        var params = (MemorySegment)
                library.call("llama_model_default_params", FunctionDescriptor.of(struct.layout()), arena);
        settings.forEach((field, value) -> struct.set(params, field, value));
        struct.set(params, "devices", arena.allocate(JAVA_LONG).address()); // An empty list leaves only the CPU.
        struct.set(params, "n_gpu_layers", 0);
        struct.set(params, "progress_callback", Native.upcall((_, _) -> onProgress.getAsBoolean(), arena));
        MemorySegment names = arena.allocateFrom(
                JAVA_LONG,
                paths.stream()
                        .mapToLong(path -> arena.allocateFrom(path.toString()).address())
                        .toArray());
        var type = FunctionDescriptor.of(JAVA_LONG, ADDRESS, JAVA_LONG, struct.layout());
        return library.messages()
                .make(
                        () -> (long)
                                library.call("llama_model_load_from_splits", type, names, (long) paths.size(), params),
                        onLog,
                        reason -> new TierMemException(
                                Reason.BAD_INPUT,
                                "llama.cpp " + library.release() + " cannot load "
                                        + files.files().getFirst() + ": " + reason
                                        + "; use a model that this release supports"));
    }
}
