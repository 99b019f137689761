package io.tiermem.chat.jinja;

import java.util.List;
import java.util.function.Supplier;

/** Bounds the time, the memory and the stack of one rendering, since a template comes with a download. */
final class Budget {
    private static final long MAX_STEPS = 20_000_000;
    private static final int MAX_CHARACTERS = 16 << 20;
    private static final int MAX_ITEMS = 1 << 20;
    private static final int MAX_DEPTH = 100;
    private static final int CHARACTERS_PER_STEP = 32;
    private static final ScopedValue<Budget> CURRENT = ScopedValue.newInstance();

    private long steps;
    private int depth;

    private Budget() {}

    static <T> T within(Supplier<T> rendering) {
        return ScopedValue.where(CURRENT, new Budget()).call(rendering::get);
    }

    static void spend(long steps) {
        Budget budget = CURRENT.get();
        budget.steps += steps;
        if (budget.steps > MAX_STEPS) {
            throw new TemplateError("it takes more than " + MAX_STEPS + " steps");
        }
    }

    /** Pays for making or reading a text. */
    static void characters(long count) {
        checkLength(count);
        spend(1 + count / CHARACTERS_PER_STEP);
    }

    /** Pays for making or reading a list. */
    static void items(long count) {
        checkSize(count);
        spend(1 + count);
    }

    /** Pays for a search, which at worst compares the whole part at each place. */
    static void search(String text, String part) {
        spend(1 + text.length() * (1L + part.length() / 16) / CHARACTERS_PER_STEP);
    }

    static void append(StringBuilder out, String text) {
        checkLength((long) out.length() + text.length());
        characters(text.length());
        out.append(text);
    }

    static void append(List<String> list, String text) {
        checkSize(list.size() + 1L);
        spend(4);
        list.add(text);
    }

    static <T> T deeper(Supplier<T> work) {
        Budget budget = CURRENT.get();
        try {
            if (++budget.depth > MAX_DEPTH) {
                throw new TemplateError("calls or brackets are nested more than " + MAX_DEPTH + " deep");
            }
            return work.get();
        } finally {
            budget.depth--;
        }
    }

    private static void checkSize(long size) {
        if (size > MAX_ITEMS) {
            throw new TemplateError("a list has more than " + MAX_ITEMS + " items");
        }
    }

    private static void checkLength(long length) {
        if (length > MAX_CHARACTERS) {
            throw new TemplateError("a text has more than " + MAX_CHARACTERS + " characters");
        }
    }
}
