package io.tiermem.chat.jinja;

import java.util.Iterator;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** What filters such as {@code map} give. As in Python it is lazy, is used up, has no length and is always true. */
interface Generator {
    /** Returns the next item, or null at the end. */
    @Nullable
    Object next();

    static Generator over(Object iterable) {
        if (iterable instanceof Generator generator) {
            return generator;
        }
        Iterator<?> items = Values.list(iterable).iterator();
        return () -> items.hasNext() ? items.next() : null;
    }

    static Generator filter(Object iterable, Predicate<Object> test) {
        Generator source = over(iterable);
        return () -> {
            Object item = source.next();
            while (item != null && !test.test(item)) {
                item = source.next();
            }
            return item;
        };
    }

    static Generator map(Object iterable, UnaryOperator<Object> function) {
        Generator source = over(iterable);
        return () -> {
            Object item = source.next();
            return item == null ? null : function.apply(item);
        };
    }
}
