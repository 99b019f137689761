package io.tiermem.inference.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.tiermem.chat.TextStream;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** A vocabulary of the 256 bytes and an end token, with a template that may start with a date. */
final class ByteTokenizer implements Tokenizer {
    static final int END = 256;

    String date = "";

    static int[] bytes(String text) {
        byte[] bytes = text.getBytes(UTF_8);
        return IntStream.range(0, bytes.length).map(i -> bytes[i] & 0xFF).toArray();
    }

    @Override
    public int[] encodeChat(List<Map<String, String>> messages) {
        var text = new StringBuilder(date);
        messages.forEach(message -> text.append("<" + message.get("role") + ">" + message.get("content")));
        return bytes(text + "<assistant>");
    }

    @Override
    public int[] encodeText(String text) {
        return bytes(text);
    }

    @Override
    public TextStream textStream() {
        return new TextStream(token -> new byte[] {(byte) token}, false);
    }

    @Override
    public boolean endsAnswer(int token) {
        return token == END;
    }

    @Override
    public int size() {
        return END + 1;
    }
}
