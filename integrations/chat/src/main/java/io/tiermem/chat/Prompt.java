package io.tiermem.chat;

import java.util.BitSet;

/** A prompt's text, and which of its characters a chat template wrote. Users typed the others. */
public final class Prompt {
    private final String text;
    private final BitSet byTemplate;

    Prompt(String text, BitSet byTemplate) {
        this.text = text;
        this.byTemplate = byTemplate;
    }

    /** Returns a prompt that a user typed from start to end. */
    public static Prompt typed(String text) {
        return new Prompt(text, new BitSet());
    }

    /** Returns the whole text. */
    public String text() {
        return text;
    }

    /** Returns the prompt without an opening, if the template wrote that. */
    public Prompt withoutPrefix(String prefix) {
        return text.startsWith(prefix) && byTemplate(0, prefix.length()) ? slice(prefix.length(), text.length()) : this;
    }

    /** Returns the prompt without an ending, if the template wrote that. */
    public Prompt withoutSuffix(String suffix) {
        int start = text.length() - suffix.length();
        return text.endsWith(suffix) && byTemplate(start, text.length()) ? slice(0, start) : this;
    }

    /** Returns whether the template wrote every character of a range. */
    boolean byTemplate(int start, int end) {
        return byTemplate.get(start, end).cardinality() == end - start;
    }

    private Prompt slice(int start, int end) {
        return new Prompt(text.substring(start, end), byTemplate.get(start, end));
    }
}
