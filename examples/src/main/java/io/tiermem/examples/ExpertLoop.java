package io.tiermem.examples;

import io.tiermem.TierMem;
import io.tiermem.api.Range;
import io.tiermem.api.SliceLease;
import io.tiermem.models.ModelFiles;
import java.nio.file.Path;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.zip.CRC32C;

/** An engine's loop over a mixture of experts. Arguments: a model and a budget. */
public final class ExpertLoop {
    private ExpertLoop() {}

    public static void main(String[] args) {
        try (var memory = TierMem.builder().dram(args[1]).build();
                var model = ModelFiles.open(memory, Path.of(args[0]));
                var cache = memory.sliceCache()) {
            var layers = IntStream.range(0, model.layers().size()).mapToObj(model::experts);
            var routed = layers.filter(experts -> !experts.isEmpty()).toList();
            var router = new Random(0); // This stands in for the model's routers,
            var kernel = new CRC32C(); // and this for its kernels.
            for (int token = 0; token < 20; token++) {
                for (List<List<Range>> experts : routed) {
                    List<Range> chosen = router.ints(2, 0, experts.size())
                            .mapToObj(experts::get)
                            .flatMap(List::stream)
                            .toList();
                    try (SliceLease lease = cache.lease(chosen)) { // All the reads start here.
                        for (int i = 0; i < chosen.size(); i++) {
                            kernel.update(lease.buffer(i)); // This waits for one slice alone.
                        }
                    }
                }
            }
            System.out.printf("checksum %08x; %s%n", kernel.getValue(), cache.stats());
        }
    }
}
