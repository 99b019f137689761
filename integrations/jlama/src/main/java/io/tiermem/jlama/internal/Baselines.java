package io.tiermem.jlama.internal;

import com.github.tjake.jlama.model.AbstractModel;
import com.github.tjake.jlama.safetensors.SafeTensorSupport;
import com.github.tjake.jlama.safetensors.TensorInfo;
import com.github.tjake.jlama.safetensors.WeightLoader;
import io.tiermem.api.TierMemException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;

/** What tiermem is measured against. */
public final class Baselines {
    private Baselines() {}

    /**
     * Loads a model with Jlama's own mmap loader and model class, behind the same tokenizer and decode loop as on
     * tiermem. Where that class would compute the model wrongly, the corrected {@link Engine} runs on the same mmap.
     * As with any mapped buffer, the files stay mapped until a garbage collection after {@code close}.
     */
    public static LoadedModel mmap(Path path) {
        ModelFolder folder = ModelFolder.read(path);
        WeightLoader weights = open(path);
        try {
            Map<String, TensorInfo> tensors = new HashMap<>(weights.tensorInfoMap());
            var layout = new WeightLayout(folder.config(), tensors);
            AbstractModel engine = SkippedRows.affect(folder.config()) || layout.hasUnusualBiases()
                    ? new Engine(folder, weights, Leases.NONE)
                    : folder.config().family().stockModel(folder.jlamaConfig(), weights, folder.tokenizer());
            long byteSize = tensors.values().stream()
                    .mapToLong(tensor -> tensor.dataOffsets[1] - tensor.dataOffsets[0])
                    .sum();
            return new LoadedModel(
                    folder,
                    engine,
                    byteSize,
                    null,
                    new RunningMemory(null, () -> Long.MAX_VALUE),
                    () -> close(weights));
        } catch (RuntimeException | Error e) {
            close(weights);
            throw e;
        }
    }

    private static WeightLoader open(Path path) {
        try {
            return SafeTensorSupport.loadWeights(path.toFile());
        } catch (RuntimeException e) {
            throw BadInput.of(
                    "Jlama cannot map the weights in " + path + " (" + e + "); 'tiermem inspect' says what is wrong",
                    e);
        }
    }

    private static void close(WeightLoader weights) {
        try {
            weights.close();
        } catch (Exception e) {
            throw new TierMemException(TierMemException.Reason.IO, "cannot close the model's files: " + e, e);
        }
    }
}
