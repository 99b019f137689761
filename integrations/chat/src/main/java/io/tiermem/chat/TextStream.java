package io.tiermem.chat;

import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.CharsetDecoder;
import java.nio.charset.CodingErrorAction;
import java.nio.charset.StandardCharsets;
import java.util.function.IntFunction;

/** Turns tokens into text as they come, holding back the bytes of a character until it is whole. */
public final class TextStream {
    private final IntFunction<byte[]> bytesOfToken;
    private final boolean dropLeadingSpace;
    private final CharsetDecoder utf8 = StandardCharsets.UTF_8.newDecoder().onMalformedInput(CodingErrorAction.REPLACE);
    private ByteBuffer held = ByteBuffer.allocate(0);
    private boolean started;

    /**
     * Starts a stream.
     *
     * @param bytesOfToken gives the UTF-8 of a token, which may be part of a character
     * @param dropLeadingSpace whether the tokenizer puts a space before a text, which must come off again
     */
    public TextStream(IntFunction<byte[]> bytesOfToken, boolean dropLeadingSpace) {
        this.bytesOfToken = bytesOfToken;
        this.dropLeadingSpace = dropLeadingSpace;
    }

    /** Returns the text that a token completes, which may be empty. */
    public String add(int token) {
        byte[] bytes = bytesOfToken.apply(token);
        held = ByteBuffer.allocate(held.remaining() + bytes.length)
                .put(held)
                .put(bytes)
                .flip();
        return drain(false);
    }

    /** Ends the stream, and returns a replacement character if the tokens stopped inside a character. */
    public String finish() {
        return drain(true);
    }

    private String drain(boolean last) {
        CharBuffer characters = CharBuffer.allocate(held.remaining() + 1);
        utf8.decode(held, characters, last);
        String text = characters.flip().toString();
        boolean strip = !started && dropLeadingSpace && text.startsWith(" ");
        started |= !text.isEmpty();
        return strip ? text.substring(1) : text;
    }
}
