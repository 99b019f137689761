package io.tiermem.llama.internal.batch;

import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The bytes of a context's buffers by kind, which llama.cpp tells only in its log. */
final class BufferSizes {
    private static final Pattern BUFFER = Pattern.compile("(\\w+) buffer size = *(\\d+)[.,](\\d\\d) MiB");

    /** The keys and values of layers that attend to all tokens. */
    long attention;

    /** The keys and values of layers that attend to a sliding window. */
    long windowed;

    /** The state that has a fixed size for each sequence. */
    long recurrent;

    long work;

    private boolean windowIsNext;

    void hear(String line) {
        windowIsNext |= line.contains(" SWA KV cache");
        Matcher buffer = BUFFER.matcher(line);
        if (buffer.find()) {
            // The log rounds to a hundredth of a MiB, so one more is never too little.
            long bytes = ((Long.parseLong(buffer.group(2) + buffer.group(3)) + 1) << 20) / 100;
            switch (buffer.group(1)) {
                case "KV" -> {
                    windowed += windowIsNext ? bytes : 0;
                    attention += windowIsNext ? 0 : bytes;
                    windowIsNext = false;
                }
                case "RS", "state" -> recurrent += bytes;
                default -> work += bytes;
            }
        }
    }
}
