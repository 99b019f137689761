package io.tiermem.chat.jinja;

import java.util.BitSet;

/** A text that is put together from others, within the {@link Budget}, and keeps their {@link Authorship}. */
final class Output {
    private final StringBuilder text = new StringBuilder();
    private final BitSet own = new BitSet();

    Output append(String more) {
        int offset = text.length();
        Budget.append(text, more);
        BitSet places = Authorship.of(more);
        for (int start = places.nextSetBit(0), end; start >= 0; start = places.nextSetBit(end)) {
            end = places.nextClearBit(start);
            own.set(offset + start, offset + end);
        }
        return this;
    }

    /** Returns the whole text. Nothing may be appended afterwards. */
    String finish() {
        return Authorship.mark(text.toString(), own);
    }
}
