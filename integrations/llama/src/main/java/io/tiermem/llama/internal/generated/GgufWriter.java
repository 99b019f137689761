package io.tiermem.llama.internal.generated;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedOutputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;

/** Collects metadata and tensors, and writes them as GGUF version 3. */
public final class GgufWriter {
    private static final int ALIGNMENT = 32;

    /** Gives a tensor its bytes, one row at a time and in order. The buffer still holds the row before. */
    public interface Rows {
        void fill(long index, ByteBuffer row);
    }

    private record Signed(int value) {}

    @SuppressWarnings("ArrayRecordComponent") // It is never compared.
    private record Entry(BlockType type, int[] shape, Rows rows) {
        long rowCount() {
            return IntStream.of(shape).skip(1).asLongStream().reduce(1, Math::multiplyExact);
        }

        long byteSize() {
            return rowCount() * type.rowBytes(shape[0]);
        }
    }

    private final Map<String, Object> metadata = new LinkedHashMap<>();
    private final Map<String, Entry> tensors = new LinkedHashMap<>();

    /** Sets a string, an integer, a float, a bool, or an array of strings, integers or floats. */
    public GgufWriter put(String key, Object value) {
        metadata.put(key, value);
        return this;
    }

    /** Adds or replaces a tensor. Its shape is innermost first. */
    public GgufWriter tensor(String name, BlockType type, Rows rows, int... shape) {
        tensors.put(name, new Entry(type, shape, rows));
        return this;
    }

    /** Adds or replaces a matrix of seeded random weights that about keeps the size of its input. */
    public GgufWriter random(String name, BlockType type, int... shape) {
        var random = new SplittableRandom(name.hashCode());
        return tensor(name, type, (_, row) -> type.fill(row, random, (float) Math.pow(shape[0], -0.5)), shape);
    }

    /** Adds or replaces a vector of ones, as a norm has. */
    public GgufWriter ones(String name, int length) {
        return constant(name, 1, length);
    }

    /** Adds or replaces a tensor that has the same value everywhere. */
    public GgufWriter constant(String name, float value, int... shape) {
        Rows rows = (_, row) -> IntStream.range(0, shape[0]).forEach(i -> row.putFloat(4 * i, value));
        return tensor(name, BlockType.F32, rows, shape);
    }

    /** Removes the metadata and the tensors whose names match a regular expression. */
    public GgufWriter remove(String names) {
        metadata.keySet().removeIf(name -> name.matches(names));
        tensors.keySet().removeIf(name -> name.matches(names));
        return this;
    }

    public Path write(Path file) throws IOException {
        return write(file, metadata, List.copyOf(tensors.keySet()));
    }

    /** Writes the model in parts, as {@code llama-gguf-split} does, and returns them. */
    public List<Path> writeSplit(Path folder, int parts) throws IOException {
        List<String> names = List.copyOf(tensors.keySet());
        List<Path> files = new ArrayList<>();
        for (int part = 0; part < parts; part++) {
            Map<String, Object> own = new LinkedHashMap<>(part == 0 ? metadata : Map.of());
            own.put("split.no", (short) part);
            own.put("split.count", (short) parts);
            own.put("split.tensors.count", new Signed(names.size()));
            files.add(write(
                    folder.resolve(String.format(Locale.ROOT, "model-%05d-of-%05d.gguf", part + 1, parts)),
                    own,
                    names.subList(part * names.size() / parts, (part + 1) * names.size() / parts)));
        }
        return files;
    }

    private Path write(Path file, Map<String, Object> pairs, List<String> names) throws IOException {
        List<Entry> entries = names.stream().map(tensors::get).toList();
        var header = new Header();
        header.writeBytes("GGUF".getBytes(UTF_8));
        header.number(3, 4).number(names.size(), 8).number(pairs.size(), 8);
        pairs.forEach((key, value) -> header.string(key).typed(value));
        long offset = 0;
        for (int i = 0; i < entries.size(); i++) {
            Entry entry = entries.get(i);
            header.string(names.get(i)).number(entry.shape.length, 4);
            IntStream.of(entry.shape).forEach(length -> header.number(length, 8));
            header.number(entry.type.id, 4).number(offset, 8);
            offset += entry.byteSize() + padding(entry.byteSize()).length;
        }
        try (OutputStream out = new BufferedOutputStream(Files.newOutputStream(file), 1 << 20)) {
            header.writeTo(out);
            out.write(padding(header.size()));
            for (Entry entry : entries) {
                ByteBuffer row =
                        ByteBuffer.allocate(entry.type.rowBytes(entry.shape[0])).order(ByteOrder.LITTLE_ENDIAN);
                for (long index = 0, count = entry.rowCount(); index < count; index++) {
                    entry.rows.fill(index, row);
                    out.write(row.array());
                }
                out.write(padding(entry.byteSize()));
            }
        }
        return file;
    }

    private static byte[] padding(long size) {
        return new byte[(int) (-size & (ALIGNMENT - 1))];
    }

    /** The bytes of a header. The numbers before its values are GGUF's numbers for their types. */
    private static final class Header extends ByteArrayOutputStream {
        Header number(long value, int bytes) {
            IntStream.range(0, bytes).forEach(i -> write((int) (value >>> (8 * i))));
            return this;
        }

        Header string(String text) {
            byte[] bytes = text.getBytes(UTF_8);
            number(bytes.length, 8).writeBytes(bytes);
            return this;
        }

        void typed(Object value) {
            switch (value) {
                case Short number -> number(2, 4).number(number, 2);
                case Integer number -> number(4, 4).number(number, 4);
                case Signed number -> number(5, 4).number(number.value, 4);
                case Float number -> number(6, 4).number(Float.floatToIntBits(number), 4);
                case Boolean flag -> number(7, 4).number(flag ? 1 : 0, 1);
                case String text -> number(8, 4).string(text);
                case int[] numbers -> array(5, numbers.length, i -> number(numbers[i], 4));
                case float[] numbers -> array(6, numbers.length, i -> number(Float.floatToIntBits(numbers[i]), 4));
                case String[] texts -> array(8, texts.length, i -> string(texts[i]));
                default -> throw new IllegalArgumentException("GGUF has no type for " + value);
            }
        }

        private void array(int type, int length, IntConsumer element) {
            number(9, 4).number(type, 4).number(length, 8);
            IntStream.range(0, length).forEach(element);
        }
    }
}
