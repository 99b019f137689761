package io.tiermem.chat.jinja;

import io.tiermem.chat.jinja.Values.None;
import io.tiermem.chat.jinja.Values.Tuple;
import java.util.List;
import java.util.stream.IntStream;

/** Python's {@code a[start:stop:step]}. Strings are counted in code points. */
final class Slicing {
    private Slicing() {}

    static Object slice(Object owner, Object start, Object stop, Object step) {
        return switch (owner) {
            case String text -> {
                Budget.spend(text.length() / 4);
                int[] points = text.codePoints().toArray();
                int[] places = indices(points.length, start, stop, step).toArray();
                int[] kept = IntStream.of(places).map(i -> points[i]).toArray();
                String part = new String(kept, 0, kept.length);
                if (places.length == 0 || places[places.length - 1] - places[0] != places.length - 1) {
                    yield Authorship.derived(text, part);
                }
                int from = text.offsetByCodePoints(0, places[0]);
                yield Authorship.substring(text, from, from + part.length());
            }
            case List<?> list -> {
                List<?> kept = indices(list.size(), start, stop, step)
                        .mapToObj(list::get)
                        .toList();
                Budget.items(kept.size());
                yield kept;
            }
            case Tuple tuple -> new Tuple(Values.items(slice(tuple.items(), start, stop, step)));
            case Values.View view
            when view.isRange() -> new Values.View(Values.items(slice(view.items(), start, stop, step)), true);
            default -> throw Values.wrongType("a string or a list", owner);
        };
    }

    private static IntStream indices(int size, Object start, Object stop, Object step) {
        int stride = step == None.NONE ? 1 : Math.clamp(Values.integer(step), -size - 1, size + 1);
        if (stride == 0) {
            throw new TemplateError("the step of a slice is zero");
        }
        int lowest = stride > 0 ? 0 : -1;
        int from = start == None.NONE ? (stride > 0 ? 0 : size - 1) : bound(start, size, lowest);
        int to = stop == None.NONE ? (stride > 0 ? size : -1) : bound(stop, size, lowest);
        return IntStream.range(0, Math.ceilDiv(to - from, stride)).map(i -> from + i * stride);
    }

    private static int bound(Object index, int size, int lowest) {
        long at = Values.integer(index);
        return Math.clamp(at < 0 ? at + size : at, lowest, size + lowest);
    }
}
