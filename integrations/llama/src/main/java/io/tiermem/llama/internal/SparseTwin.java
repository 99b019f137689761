package io.tiermem.llama.internal;

import io.tiermem.models.ModelFiles;
import io.tiermem.models.Tensor;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Copies of a model's files that hold their headers and scalars, and holes for the rest. llama.cpp loads these instead
 * of the real files, which it would read whole.
 *
 * <p>Even holes would fill the page cache with zeros, since llama.cpp populates its mappings. So a twin has its full size
 * while the loader checks it, is {@linkplain #shrink cut} while the loader maps it, and is {@linkplain #restore whole}
 * again before a tensor is read.
 */
final class SparseTwin implements AutoCloseable {
    /** The loader itself reads some tensors of a few numbers. */
    private static final long LARGEST_COPIED_TENSOR = 64;

    private final ModelFiles model;
    private final Path folder;
    private final List<Path> twins = new ArrayList<>();
    private boolean restored;
    private @Nullable IOException failure;

    SparseTwin(ModelFiles model) throws IOException {
        this.model = model;
        folder = Files.createTempDirectory("tiermem-llama");
        try {
            for (Path file : model.files()) {
                twins.add(folder.resolve(twins.size() + ".gguf"));
                long size = Files.size(file);
                copy(
                        file,
                        twins.getLast(),
                        0,
                        tensors(file).mapToLong(Tensor::fileOffset).min().orElse(size));
                resize(twins.getLast(), size);
            }
        } catch (IOException e) {
            close();
            throw e;
        }
    }

    List<Path> files() {
        return twins;
    }

    /** Call it once the loader has read the headers. */
    void shrink() {
        try {
            for (Path twin : restored ? List.<Path>of() : twins) {
                resize(twin, 0);
            }
        } catch (IOException e) {
            failure = e;
        }
    }

    /** Call it once the loader has mapped the files. Returns whether it may go on. */
    boolean restore() {
        try {
            for (int i = 0; !restored && i < twins.size(); i++) {
                Path file = model.files().get(i);
                resize(twins.get(i), Files.size(file));
                for (Tensor tensor : tensors(file).toList()) {
                    if (tensor.range().byteSize() <= LARGEST_COPIED_TENSOR) {
                        copy(
                                file,
                                twins.get(i),
                                tensor.fileOffset(),
                                tensor.range().byteSize());
                    }
                }
            }
        } catch (IOException e) {
            failure = e;
        }
        restored = true;
        return failure == null;
    }

    /** Throws what went wrong in the two methods that llama.cpp calls, since they cannot. */
    void check() throws IOException {
        if (failure != null) {
            throw failure;
        }
    }

    private Stream<Tensor> tensors(Path file) {
        return model.tensors().stream().filter(tensor -> tensor.file().equals(file));
    }

    private static void copy(Path from, Path to, long offset, long byteSize) throws IOException {
        try (var in = new RandomAccessFile(from.toFile(), "r");
                var out = new RandomAccessFile(to.toFile(), "rw")) {
            in.seek(offset);
            out.seek(offset);
            byte[] buffer = new byte[(int) Math.min(byteSize, 1 << 20)];
            for (long left = byteSize; left > 0; left -= buffer.length) {
                int length = (int) Math.min(left, buffer.length);
                in.readFully(buffer, 0, length);
                out.write(buffer, 0, length);
            }
        }
    }

    private static void resize(Path twin, long byteSize) throws IOException {
        try (var file = new RandomAccessFile(twin.toFile(), "rw")) {
            file.setLength(byteSize);
        }
    }

    @Override
    public void close() throws IOException {
        for (Path twin : twins) {
            Files.deleteIfExists(twin);
        }
        Files.delete(folder);
    }
}
