package io.tiermem.models;

import io.tiermem.api.Range;
import io.tiermem.api.Region;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.TieredMemory;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;

/**
 * The tensors of a safetensors or GGUF model, mapped in place.
 *
 * {@snippet :
 * try (var model = ModelFiles.open(memory, modelDir);
 *         var plan = memory.plan(model.layers())) {
 *     for (int step = 0; step < plan.steps(); step++) {
 *         try (Lease _ = plan.acquire(step)) {
 *             engine.run(step);
 *         }
 *     }
 * }
 * }
 *
 * <p>Every method is safe to call from any thread.
 */
public final class ModelFiles implements AutoCloseable {
    private final TieredMemory memory;
    private final Path path;
    private final List<Path> files;
    private final List<Region> regions;
    private final Map<String, Tensor> byName = new LinkedHashMap<>();
    private final List<Tensor> tensors;
    private final List<List<Range>> layers;
    private final Map<String, Object> metadata;

    private ModelFiles(TieredMemory memory, Path path, List<Header> headers, List<Region> regions) {
        this.memory = memory;
        this.path = path;
        this.files = headers.stream().map(Header::file).toList();
        this.metadata = headers.isEmpty() ? Map.of() : headers.getFirst().metadata();
        this.regions = List.copyOf(regions);
        var order = new LayerOrder(headers.stream()
                .flatMap(header -> header.entries().stream())
                .map(Header.Entry::name)
                .toList());
        for (int i = 0; i < headers.size(); i++) {
            for (Header.Entry entry : headers.get(i).entries()) {
                String name = entry.name();
                Range range = regions.get(i).slice(entry.offset(), entry.byteSize());
                byName.put(
                        name,
                        new MappedTensor(
                                name,
                                entry.dtype(),
                                entry.shape(),
                                order.layer(name),
                                range,
                                files.get(i),
                                entry.offset()));
            }
        }
        this.tensors = List.copyOf(byName.values());
        this.layers = order.steps().stream()
                .map(step -> step.stream().map(name -> tensor(name).range()).toList())
                .toList();
    }

    /**
     * Checks a model's headers and maps its files. No weights are read.
     *
     * @param path a folder that holds one model, a safetensors file, a safetensors index, a GGUF file or any part of a
     *     split one; a file's format is told from its content
     * @throws TierMemException if a file is missing, damaged or in another format; nothing stays mapped
     */
    public static ModelFiles open(TieredMemory memory, Path path) {
        List<Header> headers = ModelReader.read(path);
        var regions = new ArrayList<Region>();
        try {
            for (Header header : headers) {
                regions.add(memory.map(header.file()));
                if (regions.getLast().byteSize() != header.fileSize()) {
                    throw new TierMemException(
                            Reason.FILE_CHANGED,
                            Errors.oneLine(header.file() + " changed while it was opened; wait until it is complete"));
                }
            }
            return new ModelFiles(memory, path, headers, regions);
        } catch (RuntimeException | Error e) {
            regions.forEach(Region::close);
            throw e;
        }
    }

    /** Returns every tensor, in the order of their bytes in {@link #files()}. */
    public List<Tensor> tensors() {
        return tensors;
    }

    /**
     * Returns the tensor of this name.
     *
     * @throws TierMemException if the model has none
     */
    public Tensor tensor(String name) {
        return findTensor(name)
                .orElseThrow(() -> Errors.badInput(
                        path, "has no tensor " + Errors.quote(name) + "; `tiermem inspect` lists those that it has"));
    }

    /** Returns the tensor of this name, if the model has one. */
    public Optional<Tensor> findTensor(String name) {
        return Optional.ofNullable(byName.get(name));
    }

    /**
     * Returns the ranges that one forward pass reads, as steps for {@link TieredMemory#plan}.
     *
     * <p>Each numbered layer is a step, an encoder's before a decoder's, so in a decoder-only model step {@code n} is
     * layer {@code n}. What runs before the layers, such as position embeddings, joins the first of them. One last step
     * holds the final norm and the output head.
     *
     * <p>Where the model has no output head of its own, the token embedding table is the head and is in the last step.
     * Otherwise it is in no step, since a pass reads only one row for each token: lease that row.
     */
    public List<List<Range>> layers() {
        return layers;
    }

    /**
     * Returns the routed experts of a layer, by number, or none if the layer is dense. Each is a list of ranges to lease
     * from a {@link io.tiermem.api.SliceCache}, in the order of their use: gate, up and down, each with its biases and
     * scales. Shared experts and routers are not among them, since every token uses those. The list is made on each
     * call, so keep it.
     *
     * @param layer the number that {@link Tensor#layer()} gives
     */
    public List<List<Range>> experts(int layer) {
        return Experts.of(tensors.stream()
                .filter(tensor -> tensor.layer().equals(OptionalInt.of(layer)))
                .toList());
    }

    /**
     * Returns the metadata of a GGUF model, such as {@code llama.block_count}, or none for safetensors. A value is a
     * {@link Long}, {@link Double}, {@link Boolean} or {@link String}, or a list of numbers or booleans. Lists of strings,
     * values of more than 2,048 entries or bytes, and the keys that describe the files' layout are left out.
     */
    public Map<String, Object> metadata() {
        return metadata;
    }

    /** Returns the bytes of all tensors, without headers and padding. */
    public long byteSize() {
        return tensors.stream().mapToLong(tensor -> tensor.range().byteSize()).sum();
    }

    /** Returns the smallest budget that holds each step of {@link #layers()}, one at a time. */
    public long minimumBudget() {
        return layers.stream().mapToLong(memory::footprint).max().orElse(0);
    }

    /** Returns the mapped files, in order. Symbolic links are not resolved, and an index is not among them. */
    public List<Path> files() {
        return files;
    }

    /** Closes the files' regions, which invalidates every tensor's segment. Closing twice does nothing. */
    @Override
    public void close() {
        regions.forEach(Region::close);
    }
}
