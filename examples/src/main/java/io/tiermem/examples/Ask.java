package io.tiermem.examples;

import io.tiermem.TierMem;
import io.tiermem.api.KvCache;
import io.tiermem.api.TieredMemory;
import io.tiermem.inference.Completion;
import io.tiermem.inference.Generation;
import io.tiermem.inference.LanguageModel;
import io.tiermem.inference.Request;
import io.tiermem.jlama.JlamaModel;
import io.tiermem.llama.LlamaModel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;

/**
 * Streams an answer from either engine. A second run finds the question in the cache. Arguments: a GGUF file or a
 * safetensors folder, a folder for the cache, and a question. GGUF needs a libllama.
 */
public final class Ask {
    private Ask() {}

    public static void main(String[] args) {
        Request request = Request.chat(List.of(Map.of("role", "user", "content", args[2])))
                .withMaxTokens(100);
        try (TieredMemory memory = TierMem.builder().build();
                LanguageModel model = load(memory, Path.of(args[0]), cache -> cache.folder(Path.of(args[1]), "1GiB"));
                Generation generation = model.submit(request)) {
            generation.forEach(System.out::print);
            Completion answer = generation.await();
            System.out.printf("%n%s; %d tokens came from the cache%n", answer.finishReason(), answer.cachedTokens());
        }
    }

    private static LanguageModel load(TieredMemory memory, Path model, Consumer<KvCache.Builder> cache) {
        return Files.isDirectory(model) ? JlamaModel.load(memory, model, cache) : LlamaModel.load(memory, model, cache);
    }
}
