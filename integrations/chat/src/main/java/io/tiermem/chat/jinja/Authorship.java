package io.tiermem.chat.jinja;

import java.lang.ref.ReferenceQueue;
import java.lang.ref.WeakReference;
import java.util.BitSet;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Knows, during one rendering, which characters of each string are the template's own, and not typed by a user.
 *
 * <p>Values stay plain strings, so the template sees no difference. The knowledge lies beside them, by their identity.
 * A string that is unknown here counts as typed, so an operation that does not pass the knowledge on is still safe.
 */
final class Authorship {
    private static final ScopedValue<Authorship> CURRENT = ScopedValue.newInstance();
    private static final BitSet NONE = new BitSet();

    private final Map<Key, BitSet> own = new HashMap<>();
    private final ReferenceQueue<String> collected = new ReferenceQueue<>();

    /** A string's identity. It is weak, as a template may make far more text than it keeps. */
    private static final class Key extends WeakReference<String> {
        private final int hash;

        Key(String text, @Nullable ReferenceQueue<String> queue) {
            super(text, queue);
            hash = System.identityHashCode(text);
        }

        @Override
        public boolean equals(Object other) {
            return this == other || (other instanceof Key key && !refersTo(null) && refersTo(key.get()));
        }

        @Override
        public int hashCode() {
            return hash;
        }
    }

    private Authorship() {}

    static <T> T within(Supplier<T> rendering) {
        return ScopedValue.where(CURRENT, new Authorship()).call(rendering::get);
    }

    /** Returns the places of the template's own characters in a text. The caller must not change them. */
    static BitSet of(String text) {
        return text.isEmpty() ? NONE : CURRENT.get().own.getOrDefault(new Key(text, null), NONE);
    }

    /** Returns an equal text whose own characters are at these places. */
    @SuppressWarnings("StringConstructor") // The text may be one that a user gave too, so it needs a new identity.
    static String mark(String text, BitSet places) {
        String copy = new String(text);
        if (!places.isEmpty()) {
            Authorship current = CURRENT.get();
            for (Object key = current.collected.poll(); key != null; key = current.collected.poll()) {
                current.own.remove((Key) key);
            }
            current.own.put(new Key(copy, current.collected), places);
        }
        return copy;
    }

    /** Returns an equal text that is all the template's own. */
    static String own(String text) {
        var all = new BitSet();
        all.set(0, text.length());
        return mark(text, all);
    }

    static String substring(String text, int start, int end) {
        return mark(text.substring(start, end), of(text).get(start, end));
    }

    static String reverse(String text) {
        var mirrored = new BitSet();
        of(text).stream().forEach(place -> mirrored.set(text.length() - 1 - place));
        return mark(new StringBuilder(text).reverse().toString(), mirrored);
    }

    /** Returns a text that was made from another one alone. It is the template's own only if all of that one is. */
    static String derived(String source, String text) {
        return of(source).cardinality() == source.length() ? own(text) : text;
    }
}
