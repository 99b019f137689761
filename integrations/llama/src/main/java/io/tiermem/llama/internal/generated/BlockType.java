package io.tiermem.llama.internal.generated;

import java.nio.ByteBuffer;
import java.util.SplittableRandom;

/** The tensor types that generated models use. Random bytes are valid weights in each, once the scales are sane. */
public enum BlockType {
    F32(0, 1, 4),
    Q8_0(8, 32, 34),
    Q4_K(12, 256, 144),
    Q6_K(14, 256, 210),
    MXFP4(39, 32, 17);

    final int id;
    private final int blockElements;
    private final int blockBytes;

    BlockType(int id, int blockElements, int blockBytes) {
        this.id = id;
        this.blockElements = blockElements;
        this.blockBytes = blockBytes;
    }

    int rowBytes(int columns) {
        return columns / blockElements * blockBytes;
    }

    /** Fills a row with weights around zero, whose standard deviation is about the spread. */
    void fill(ByteBuffer row, SplittableRandom random, float spread) {
        byte[] noise = new byte[row.capacity()];
        random.nextBytes(noise);
        row.put(0, noise);
        for (int block = 0; block < row.capacity(); block += blockBytes) {
            switch (this) {
                case F32 -> row.putFloat(block, (float) random.nextGaussian() * spread);
                case Q8_0 -> row.putShort(block, Float.floatToFloat16(spread / 74));
                case Q4_K ->
                    row.putShort(block, Float.floatToFloat16(spread / 250))
                            .putShort(block + 2, Float.floatToFloat16(spread / 250 * 7.5f));
                case Q6_K -> row.putShort(block + 208, Float.floatToFloat16(spread / 1370));
                case MXFP4 -> row.put(block, (byte) (127 + Math.getExponent(spread / 2)));
            }
        }
    }
}
