package io.tiermem.models;

import org.jspecify.annotations.Nullable;

/** The tensor types of GGUF. The gaps in their numbers are types that ggml has withdrawn. */
final class GgufTypes {
    private GgufTypes() {}

    static @Nullable Encoding encoding(int type) {
        return switch (type) {
            case 0 -> new Encoding("F32", 1, 4);
            case 1 -> new Encoding("F16", 1, 2);
            case 2 -> new Encoding("Q4_0", 32, 18);
            case 3 -> new Encoding("Q4_1", 32, 20);
            case 6 -> new Encoding("Q5_0", 32, 22);
            case 7 -> new Encoding("Q5_1", 32, 24);
            case 8 -> new Encoding("Q8_0", 32, 34);
            // As the gguf package writes it. ggml has 36 bytes, but uses Q8_1 only in memory.
            case 9 -> new Encoding("Q8_1", 32, 40);
            case 10 -> new Encoding("Q2_K", 256, 84);
            case 11 -> new Encoding("Q3_K", 256, 110);
            case 12 -> new Encoding("Q4_K", 256, 144);
            case 13 -> new Encoding("Q5_K", 256, 176);
            case 14 -> new Encoding("Q6_K", 256, 210);
            case 15 -> new Encoding("Q8_K", 256, 292);
            case 16 -> new Encoding("IQ2_XXS", 256, 66);
            case 17 -> new Encoding("IQ2_XS", 256, 74);
            case 18 -> new Encoding("IQ3_XXS", 256, 98);
            case 19 -> new Encoding("IQ1_S", 256, 50);
            case 20 -> new Encoding("IQ4_NL", 32, 18);
            case 21 -> new Encoding("IQ3_S", 256, 110);
            case 22 -> new Encoding("IQ2_S", 256, 82);
            case 23 -> new Encoding("IQ4_XS", 256, 136);
            case 24 -> new Encoding("I8", 1, 1);
            case 25 -> new Encoding("I16", 1, 2);
            case 26 -> new Encoding("I32", 1, 4);
            case 27 -> new Encoding("I64", 1, 8);
            case 28 -> new Encoding("F64", 1, 8);
            case 29 -> new Encoding("IQ1_M", 256, 56);
            case 30 -> new Encoding("BF16", 1, 2);
            case 34 -> new Encoding("TQ1_0", 256, 54);
            case 35 -> new Encoding("TQ2_0", 256, 66);
            case 39 -> new Encoding("MXFP4", 32, 17);
            case 40 -> new Encoding("NVFP4", 64, 36);
            case 41 -> new Encoding("Q1_0", 128, 18);
            case 42 -> new Encoding("Q2_0", 64, 18);
            case 43 -> new Encoding("F8_E4M3", 1, 1);
            default -> null;
        };
    }
}
