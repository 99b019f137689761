package io.tiermem.jlama.internal;

import io.tiermem.chat.TextStream;
import io.tiermem.inference.internal.Tokenizer;
import java.util.List;
import java.util.Map;

/** A model's tokenizer as the queue sees it. */
record Prompts(ModelFolder folder) implements Tokenizer {
    @Override
    public int[] encodeChat(List<Map<String, String>> messages) {
        return folder.tokenizer().encodeChat(messages);
    }

    @Override
    public int[] encodeText(String text) {
        return folder.tokenizer().encodeText(text);
    }

    /** An answer follows its prompt, so a space at its start is the model's own and stays. */
    @Override
    public TextStream textStream() {
        return new TextStream(folder.tokenizer()::bytes, false);
    }

    @Override
    public boolean endsAnswer(int token) {
        return folder.endTokens().contains(token);
    }

    @Override
    public int size() {
        return folder.config().vocabulary();
    }
}
