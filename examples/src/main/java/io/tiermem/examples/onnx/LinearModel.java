package io.tiermem.examples.onnx;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;

/** Writes the ONNX model y = x × W, so that the example needs no download. The numbers are the fields of onnx.proto. */
final class LinearModel {
    static final String WEIGHT = "W";

    private static final int FLOAT = 1;

    private LinearModel() {}

    /** Returns a model with a square W. It has W's name and shape, and leaves its bytes to a file that is never opened. */
    static byte[] of(int width) {
        var matMul = new Message().text(1, "x").text(1, WEIGHT).text(2, "y").text(4, "MatMul");
        var weight = new Message()
                .number(1, width)
                .number(1, width)
                .number(2, FLOAT)
                .text(8, WEIGHT)
                .message(13, new Message().text(1, "location").text(2, "weights.bin"))
                .number(14, 1); // The data is external.
        var graph = new Message()
                .message(1, matMul)
                .text(2, "linear")
                .message(5, weight)
                .message(11, rows("x", width))
                .message(12, rows("y", width));
        var operatorSet = new Message().number(2, 17);
        return new Message()
                .number(1, 8)
                .message(7, graph)
                .message(8, operatorSet)
                .bytes
                .toByteArray();
    }

    /** Declares a matrix of floats with any number of rows. */
    private static Message rows(String name, int width) {
        var shape = new Message().message(1, new Message().text(2, "rows")).message(1, new Message().number(1, width));
        var tensor = new Message().number(1, FLOAT).message(2, shape);
        return new Message().text(1, name).message(2, new Message().message(1, tensor));
    }

    /** A message in the wire format of Protocol Buffers. */
    private static final class Message {
        private final ByteArrayOutputStream bytes = new ByteArrayOutputStream();

        Message number(int field, int value) {
            return varint(field << 3).varint(value);
        }

        Message text(int field, String value) {
            return delimited(field, value.getBytes(UTF_8));
        }

        Message message(int field, Message value) {
            return delimited(field, value.bytes.toByteArray());
        }

        private Message delimited(int field, byte[] value) {
            varint((field << 3) | 2).varint(value.length).bytes.writeBytes(value);
            return this;
        }

        private Message varint(int value) {
            for (; value >= 0x80; value >>>= 7) {
                bytes.write(value | 0x80);
            }
            bytes.write(value);
            return this;
        }
    }
}
