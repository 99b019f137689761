package io.tiermem.cli;

import io.tiermem.api.KvCache;
import io.tiermem.api.Sizes;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.TieredMemory;
import io.tiermem.jlama.internal.LoadedModel;
import io.tiermem.llama.internal.GgufModel;
import io.tiermem.llama.internal.ffi.Libllama;
import io.tiermem.llama.internal.weights.RepackedWeights;
import io.tiermem.models.ModelFiles;
import java.nio.file.Path;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The steps of loading a model that {@code generate} and {@code serve} share. */
record Engines(Terminal terminal, ModelLocator models, RuntimeOptions runtime) {
    /** What a raised budget allows for conversations and llama.cpp's buffers, which count in it too. */
    private static final long ROOM_BESIDE_WEIGHTS = 2L << 30;

    /** Call it before fetching the model, so that a host or a budget that cannot work costs no download. */
    TieredMemory startRuntime(String model) {
        if (runtime.dram != null && runtime.dram < TieredMemory.PAGE_SIZE) {
            long budget = runtime.dram;
            models.ready(model).ifPresent(path -> refuse(budget, path));
        }
        return runtime.start();
    }

    /** @param mayRepack whether a later start is worth faster decoding, where the model fits */
    GgufModel loadGguf(TieredMemory memory, Path path, @Nullable Consumer<KvCache.Builder> cache, boolean mayRepack) {
        Libllama library = library(memory, path);
        boolean repack;
        try (ModelFiles files = ModelFiles.open(memory, path)) {
            if (runtime.dram == null && memory.stats().budget(Tier.CXL) == 0) {
                DefaultBudget.raise(memory, files.byteSize() + ROOM_BESIDE_WEIGHTS, DefaultBudget.available());
            }
            repack = mayRepack && RepackedWeights.suit(memory, files);
        }
        if (repack) {
            terminal.err()
                    .println("The model fits, so it is being repacked to decode faster; --no-repack starts sooner");
        }
        GgufModel model =
                repack ? GgufModel.loadRepacked(library, memory, path) : GgufModel.load(library, memory, path);
        return cache == null ? model : model.prepare(loaded -> loaded.openCache(cache));
    }

    /** Checks the model first, so that a damaged one costs no build of the library. */
    Libllama library(TieredMemory memory, Path path) {
        ModelFiles.open(memory, path).close();
        Libllama library = new LlamaLocator(models.environment(), terminal.err()::println).fetch();
        if (library.slow()) {
            terminal.err()
                    .println("Warning: " + library.name() + " has no vector instructions and is slow; "
                            + LlamaLocator.REMEDY);
        }
        return library;
    }

    /** No runtime starts on less than a page, and its own minimum would only lead to a second error. */
    private void refuse(long budget, Path path) {
        try (TieredMemory memory = InspectCommand.runtimeForHeaders()) {
            throw new TierMemException(
                    Reason.NO_CAPACITY,
                    "The DRAM budget of " + Sizes.format(budget) + " is too small for this model; the minimum is "
                            + Math.ceilDiv(minimumBudget(memory, path), 1 << 20)
                            + " MiB, and a size needs its unit");
        }
    }

    private long minimumBudget(TieredMemory memory, Path path) {
        if (!ModelLocator.isGguf(path)) {
            return LoadedModel.minimumBudget(memory, path);
        }
        try (GgufModel loaded = GgufModel.load(library(memory, path), memory, path)) {
            return loaded.weights().minimumBudget();
        }
    }
}
