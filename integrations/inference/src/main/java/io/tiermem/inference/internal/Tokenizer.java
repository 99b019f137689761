package io.tiermem.inference.internal;

import io.tiermem.chat.TextStream;
import java.util.List;
import java.util.Map;

/** What the queue needs of an engine's vocabulary. Any thread may use it. */
public interface Tokenizer {
    /** Returns the tokens of a conversation, up to where the assistant's next answer starts. */
    int[] encodeChat(List<Map<String, String>> messages);

    /** Returns the tokens of plain text, with no control tokens but those that the model puts around any text. */
    int[] encodeText(String text);

    /** Starts to turn an answer's tokens into text. */
    TextStream textStream();

    /** Returns whether the model ends its answer with this token. */
    boolean endsAnswer(int token);

    /** Returns the number of tokens that the model knows. */
    int size();
}
