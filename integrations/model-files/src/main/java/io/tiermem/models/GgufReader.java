package io.tiermem.models;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;

/** Reads the header of one GGUF file: counts, metadata, then a description of each tensor. */
final class GgufReader {
    /** One file, which is part {@code index}, from zero, of {@code count}. A whole model is one part. */
    record Part(Header header, long index, long count, OptionalLong modelTensors) {}

    private static final int STRING = 8;
    private static final int ARRAY = 9;
    private static final int MAX_KEY_BYTES = 65_535;
    private static final int MIN_PAIR_BYTES = 13;

    private final Path file;
    private final HeaderInput in;
    private final Map<String, Object> metadata = new HashMap<>();
    private long alignment = 32;
    private long partIndex;
    private long partCount = 1;
    private OptionalLong modelTensors = OptionalLong.empty();

    private GgufReader(Path file, HeaderInput in) {
        this.file = file;
        this.in = in;
    }

    static Part read(Path file) {
        try (var in = new HeaderInput(file)) {
            return new GgufReader(file, in).readPart();
        } catch (IOException e) {
            throw Errors.unreadable(file, e);
        }
    }

    private Part readPart() throws IOException {
        in.skip(Integer.BYTES); // Format has seen the magic number.
        checkVersion(int32());
        long tensors = int64();
        Limits.checkCount(file, tensors, Limits.TENSORS, "tensors in its header");
        long pairs = int64();
        in.require(totalBytes(pairs, MIN_PAIR_BYTES));
        for (long i = 0; i < pairs; i++) {
            readPair();
        }
        if (alignment <= 0 || alignment > Integer.MAX_VALUE || Long.bitCount(alignment) != 1) {
            throw Errors.damaged(file, "its alignment, " + alignment + ", is not a power of two below 2 GiB");
        }
        if (partIndex < 0 || partIndex >= partCount) {
            throw Errors.damaged(file, "it claims to be part " + (partIndex + 1) + " of " + partCount);
        }
        var entries = new ArrayList<Header.Entry>();
        for (long i = 0; i < tensors; i++) {
            entries.add(readTensor());
        }
        long dataStart = Math.ceilDiv(in.position(), alignment) * alignment;
        Header header = Header.of(file, in.fileSize(), dataStart, entries).withMetadata(metadata);
        return new Part(header, partIndex, partCount, modelTensors);
    }

    private void checkVersion(int version) {
        int swapped = Integer.reverseBytes(version);
        if (swapped >= 1 && swapped <= 3) {
            throw Errors.badInput(file, "is a big-endian GGUF file; convert it with gguf-convert-endian FILE little");
        }
        if (version != 2 && version != 3) {
            throw Errors.badInput(
                    file,
                    "is GGUF version " + Integer.toUnsignedString(version)
                            + " and tiermem reads versions 2 and 3; use another export of the model");
        }
    }

    private void readPair() throws IOException {
        String key = string(MAX_KEY_BYTES, "bytes in a header key");
        int type = int32();
        switch (key) {
            case "general.alignment" -> alignment = integer(key, type);
            case "split.no" -> partIndex = integer(key, type);
            // Merging a split model leaves a count of zero.
            case "split.count" -> partCount = Math.max(1, integer(key, type));
            case "split.tensors.count" -> modelTensors = OptionalLong.of(integer(key, type));
            default -> readValue(key, type);
        }
    }

    /** Keeps a scalar, a short string or a short list of scalars, and skips the rest, such as a vocabulary. */
    private void readValue(String key, int type) throws IOException {
        if (metadata.size() >= Limits.KEPT_KEYS) {
            skipValues(type, 1, 0);
        } else if (type == STRING) {
            long length = int64();
            if (isShort(length)) {
                metadata.put(key, new String(in.bytes((int) length), UTF_8));
            } else {
                in.skip(length);
            }
        } else if (type == ARRAY) {
            readList(key, int32(), int64());
        } else {
            metadata.put(key, scalar(type));
        }
    }

    private void readList(String key, int type, long length) throws IOException {
        if (type == STRING || type == ARRAY || !isShort(length) || length == 0) {
            skipValues(type, length, 1);
            return;
        }
        var values = new ArrayList<Object>();
        for (long i = 0; i < length; i++) {
            values.add(scalar(type));
        }
        metadata.put(key, List.copyOf(values));
    }

    private static boolean isShort(long length) {
        return Long.compareUnsigned(length, Limits.KEPT_LENGTH) <= 0;
    }

    private Object scalar(int type) throws IOException {
        long bits = in.unsigned(scalarBytes(type));
        return switch (type) {
            case 1 -> Long.valueOf((byte) bits);
            case 3 -> Long.valueOf((short) bits);
            case 5 -> Long.valueOf((bits << 32) >> 32); // The shifts extend the sign of 32 bits.
            case 6 -> Double.valueOf(Float.intBitsToFloat((int) bits));
            case 7 -> Boolean.valueOf(bits != 0);
            case 12 -> Double.valueOf(Double.longBitsToDouble(bits));
            default -> Long.valueOf(bits);
        };
    }

    private long integer(String key, int type) throws IOException {
        return switch (type) {
            case 0, 1, 2, 3, 4, 5, 10, 11 -> in.unsigned(scalarBytes(type));
            default -> throw Errors.damaged(file, key + " is not an integer");
        };
    }

    private void skipValues(int type, long count, int depth) throws IOException {
        Limits.checkCount(file, depth, Limits.NESTING, "levels of arrays in its header");
        if (type != STRING && type != ARRAY) {
            in.skip(totalBytes(count, scalarBytes(type)));
            return;
        }
        in.require(totalBytes(count, Long.BYTES));
        for (long i = 0; i < count; i++) {
            if (type == STRING) {
                in.skip(int64());
            } else {
                skipValues(int32(), int64(), depth + 1);
            }
        }
    }

    private int scalarBytes(int type) {
        return switch (type) {
            case 0, 1, 7 -> 1; // uint8, int8, bool
            case 2, 3 -> 2; // uint16, int16
            case 4, 5, 6 -> 4; // uint32, int32, float32
            case 10, 11, 12 -> 8; // uint64, int64, float64
            default -> throw Errors.damaged(file, "its metadata has the unknown value type " + type);
        };
    }

    /** Multiplies an unsigned count, saturating. */
    private static long totalBytes(long count, int bytesEach) {
        return Math.unsignedMultiplyHigh(count, bytesEach) == 0 ? count * bytesEach : -1;
    }

    private Header.Entry readTensor() throws IOException {
        String name = string(Limits.NAME_BYTES, "bytes in a tensor name");
        long rank = in.unsigned(Integer.BYTES);
        Limits.checkCount(file, rank, Limits.DIMENSIONS, "dimensions in a tensor");
        var innermostFirst = new ArrayList<Long>();
        for (long i = 0; i < rank; i++) {
            innermostFirst.add(int64());
        }
        List<Long> shape = List.copyOf(innermostFirst.reversed());
        int type = int32();
        Encoding encoding = GgufTypes.encoding(type);
        if (encoding == null) {
            throw Errors.badInput(
                    file,
                    "gives tensor " + Errors.quote(name) + " the unknown or withdrawn type " + type
                            + "; update tiermem, or use another quantization of the model");
        }
        long byteSize = encoding.byteSize(file, name, shape);
        if (rank > 0 && shape.getLast() % encoding.blockElements() != 0) {
            throw Errors.damaged(
                    file,
                    "the rows of " + encoding.describe(name, shape) + " are not whole blocks of "
                            + encoding.blockElements());
        }
        long offset = int64();
        if (offset < 0 || offset % alignment != 0) {
            throw Errors.damaged(
                    file, "the offset of tensor " + Errors.quote(name) + " is negative or not aligned to " + alignment);
        }
        return new Header.Entry(name, encoding.dtype(), shape, offset, byteSize);
    }

    private String string(int maxBytes, String what) throws IOException {
        long length = int64();
        Limits.checkCount(file, length, maxBytes, what);
        try {
            return UTF_8.newDecoder()
                    .decode(ByteBuffer.wrap(in.bytes((int) length)))
                    .toString();
        } catch (CharacterCodingException _) {
            throw Errors.damaged(file, "a name in its header is not UTF-8");
        }
    }

    private int int32() throws IOException {
        return (int) in.unsigned(Integer.BYTES);
    }

    private long int64() throws IOException {
        return in.unsigned(Long.BYTES);
    }
}
