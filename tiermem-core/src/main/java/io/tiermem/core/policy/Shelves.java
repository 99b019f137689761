package io.tiermem.core.policy;

import java.util.EnumMap;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * The eviction order of a set of resident items.
 *
 * <p>On {@link Shelf#MAIN} the victim is the coldest of a sample, taken by a hand that goes round. An item that leaves
 * {@link Shelf#RECENT} is put under the hand and loses ties, so a scan evicts itself and two items of equal heat do
 * not take turns.
 */
public final class Shelves<T extends Entry> {
    private static final int SAMPLE = 32;
    private static final int ITEMS_PER_RECENT = 64;

    /** The head of a circular list. */
    private static final class Ring extends Entry {
        int size;

        Ring() {
            previous = this;
            next = this;
        }
    }

    private final Map<Shelf, Ring> rings = new EnumMap<>(Shelf.class);
    private final Heat heat;

    public Shelves(Heat heat) {
        this.heat = heat;
        for (Shelf shelf : Shelf.values()) {
            rings.put(shelf, new Ring());
        }
    }

    /** Puts an item last on a shelf, taking it off any other. */
    public void put(T item, Shelf shelf) {
        remove(item);
        link(item, shelf, previous(ring(shelf)));
        item.shelvedAt = item.touchedAt;
        Ring recent = ring(Shelf.RECENT);
        while (recent.size > 1 + ring(Shelf.MAIN).size / ITEMS_PER_RECENT) {
            Entry oldest = next(recent);
            remove(oldest);
            link(oldest, Shelf.MAIN, ring(Shelf.MAIN));
        }
    }

    public void remove(Entry item) {
        if (item.shelf != null) {
            ring(item.shelf).size--;
            previous(item).next = item.next;
            next(item).previous = item.previous;
            item.shelf = null;
            item.previous = null;
            item.next = null;
        }
    }

    /** Returns the best victim on one shelf among the items that may go, leaving it there. */
    public @Nullable T victim(Shelf shelf, Predicate<T> mayGo) {
        if (shelf == Shelf.MAIN) {
            return coldest(mayGo);
        }
        if (shelf == Shelf.COLD) {
            rescueTouched();
        }
        // Of the items that will be needed, the last to arrive is needed last.
        boolean newestFirst = shelf == Shelf.EXPECTED || shelf == Shelf.KEPT;
        Ring ring = ring(shelf);
        for (int left = ring.size; left > 0; left--) {
            T item = item(newestFirst ? previous(ring) : next(ring));
            if (mayGo.test(item)) {
                return item;
            }
            // To the far end, so that the next search does not start with it.
            remove(item);
            link(item, shelf, newestFirst ? ring : previous(ring));
        }
        return null;
    }

    private void rescueTouched() {
        Entry entry = next(ring(Shelf.COLD));
        for (int left = size(Shelf.COLD); left > 0; left--) {
            Entry following = next(entry);
            if (entry.touchedAt != entry.shelvedAt) {
                put(item(entry), Shelf.MAIN);
            }
            entry = following;
        }
    }

    /** Counts the cold items that nobody has touched since. */
    public int countCold() {
        rescueTouched();
        return size(Shelf.COLD);
    }

    public int size(Shelf shelf) {
        return ring(shelf).size;
    }

    private @Nullable T coldest(Predicate<T> mayGo) {
        Ring main = ring(Shelf.MAIN);
        T best = null;
        for (int left = main.size, seen = 0;
                left > 0 && seen < SAMPLE && (seen == 0 || main.size - left < 8 * SAMPLE);
                left--) {
            T item = item(next(main));
            remove(item);
            link(item, Shelf.MAIN, previous(main));
            if (mayGo.test(item)) {
                seen++;
                if (best == null || heat.of(item) < heat.of(best)) {
                    best = item;
                }
                if (heat.of(best) <= 1) {
                    break; // Nothing is colder than one use, and the hand stays close to the other newcomers.
                }
            }
        }
        return best;
    }

    /** Visits the items of a shelf. The visitor must leave the shelves alone. */
    public void forEach(Shelf shelf, Consumer<T> visitor) {
        Entry entry = ring(shelf);
        for (int left = ring(shelf).size; left > 0; left--) {
            entry = next(entry);
            visitor.accept(item(entry));
        }
    }

    private void link(Entry item, Shelf shelf, Entry after) {
        item.shelf = shelf;
        item.previous = after;
        item.next = after.next;
        next(after).previous = item;
        after.next = item;
        ring(shelf).size++;
    }

    private Ring ring(Shelf shelf) {
        return Objects.requireNonNull(rings.get(shelf));
    }

    @SuppressWarnings("unchecked")
    private T item(Entry entry) {
        return (T) entry;
    }

    private static Entry next(Entry entry) {
        return Objects.requireNonNull(entry.next);
    }

    private static Entry previous(Entry entry) {
        return Objects.requireNonNull(entry.previous);
    }
}
