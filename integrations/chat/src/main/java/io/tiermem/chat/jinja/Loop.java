package io.tiermem.chat.jinja;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The {@code loop} variable. It looks ahead only when asked to, since a loop's test may depend on its body. */
final class Loop {
    private final Generator rest;
    private final List<Object> items = new ArrayList<>();
    private int index = -1;
    private @Nullable Object lastChange;

    Loop(Generator rest) {
        this.rest = rest;
    }

    boolean hasNext() {
        return fetch(index + 2);
    }

    Object next() {
        return items.get(++index);
    }

    Object attribute(String name) {
        return switch (name) {
            case "index" -> index + 1L;
            case "index0" -> (long) index;
            case "revindex" -> length() - index;
            case "revindex0" -> length() - index - 1;
            case "length" -> length();
            case "first" -> index == 0;
            case "last" -> !hasNext();
            case "depth" -> 1L;
            case "depth0" -> 0L;
            case "previtem" -> index > 0 ? items.get(index - 1) : new Undefined("there is no previous item");
            case "nextitem" -> hasNext() ? items.get(index + 1) : new Undefined("there is no next item");
            case "cycle" -> (Callable) arguments -> cycle(arguments.positional());
            case "changed" -> (Callable) arguments -> changed(arguments.positional());
            default -> Undefined.named("loop." + name);
        };
    }

    private Object cycle(List<Object> choices) {
        if (choices.isEmpty()) {
            throw new TemplateError("'cycle' needs an argument");
        }
        return choices.get(index % choices.size());
    }

    private boolean changed(Object values) {
        boolean changed = lastChange == null || !Comparisons.equal(lastChange, values);
        lastChange = values;
        return changed;
    }

    private long length() {
        fetch(Integer.MAX_VALUE);
        return items.size();
    }

    private boolean fetch(int count) {
        while (items.size() < count) {
            Object item = rest.next();
            if (item == null) {
                return false;
            }
            items.add(item);
        }
        return true;
    }
}
