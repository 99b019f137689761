package io.tiermem.bench.faults;

import static io.tiermem.bench.faults.Model.require;
import static io.tiermem.bench.faults.World.PAGE;

import io.tiermem.api.Range;
import io.tiermem.api.SliceCache;
import io.tiermem.api.SliceLease;
import io.tiermem.api.TierMemException;
import io.tiermem.bench.faults.Model.Buffer;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.function.Consumer;

/** Leases slices of the mapped file through a slice cache of each tenant on each side, and checks their bytes. */
final class Lookups {
    private static final int DISTINCT_SLICES = 40;

    private record Span(int offset, int size) {}

    /** Where a cache is: side 0 is the host. */
    private record Place(Buffer file, int side) {}

    private record Open(Place place, List<Span> spans, SliceLease lease) {}

    private final World world;
    private final SplittableRandom random;
    private final Consumer<Object> note;
    private final List<Buffer> files;
    private final Map<Place, SliceCache> caches = new HashMap<>();
    private final List<Span> spans = new ArrayList<>();
    private final List<Open> open = new ArrayList<>();
    private long checked;

    /** Each tenant has one of the files. */
    Lookups(World world, List<Buffer> files, SplittableRandom random, Consumer<Object> note) {
        this.world = world;
        this.files = files;
        this.random = random;
        this.note = note;
        int fileBytes = files.getFirst().size();
        for (int i = 0; i < DISTINCT_SLICES; i++) {
            int size = List.of(7, PAGE / 3, PAGE + 9, random.nextInt(2 * PAGE)).get(random.nextInt(4));
            spans.add(new Span(i == 0 ? fileBytes - size : random.nextInt(fileBytes - size), size));
        }
    }

    /** Returns how many slices have been compared with the file. */
    long checked() {
        return checked;
    }

    private Place place() {
        int side = random.nextBoolean() ? 0 : random.nextInt(world.gpus + 1);
        return new Place(files.get(random.nextInt(files.size())), side == world.lostSide ? 0 : side);
    }

    private SliceCache cache(Place place) {
        return caches.computeIfAbsent(
                place,
                _ -> place.side == 0
                        ? place.file.owner.sliceCache()
                        : World.device(place.file.owner, place.side).sliceCache());
    }

    void step() {
        Place place = place();
        int kind = random.nextInt(100);
        if (open.size() > random.nextInt(4)) {
            finish(open.remove(random.nextInt(open.size())), kind < 85);
        } else if (kind < 2) {
            note.accept("close a slice cache");
            cache(place).close();
            caches.remove(place);
            open.removeIf(each -> {
                boolean own = each.place.equals(place);
                if (own) {
                    each.lease.close();
                }
                return own;
            });
        } else {
            List<Span> set = random.ints(1 + random.nextInt(5), 0, 1 + random.nextInt(spans.size()))
                    .mapToObj(spans::get)
                    .toList();
            ask(place, set, kind);
        }
    }

    private void ask(Place place, List<Span> set, int kind) {
        Buffer file = place.file;
        SliceCache cache = cache(place);
        List<Range> ranges = set.stream()
                .map(span -> file.region.slice(span.offset, span.size))
                .toList();
        note.accept("slices " + kind + " of " + file.owner.name() + " on " + place.side + " " + set);
        if (kind < 15) {
            cache.prefetch(ranges);
        } else {
            open.add(new Open(place, set, kind < 30 ? cache.leaseOnce(ranges) : cache.lease(ranges)));
        }
    }

    /** Closes a lease, after checking its bytes or else with its reads perhaps still running. */
    private void finish(Open held, boolean check) {
        try (SliceLease lease = held.lease) {
            for (int i = check ? held.spans.size() - 1 : -1; i >= 0; i--) {
                Span span = held.spans.get(i);
                MemorySegment expected = held.place.file.expected.asSlice(span.offset, span.size);
                world.touch(
                        held.place.side,
                        lease,
                        i,
                        span.size,
                        false,
                        bytes -> require(bytes.mismatch(expected) < 0, "a wrong byte in the slice " + span));
                checked++;
            }
        }
    }

    void closeLeases() {
        open.forEach(each -> each.lease.close());
        open.clear();
    }

    /** Every slice must come once the faults have stopped, unless they have broken a region for good. */
    void checkProgress() {
        for (Span span : spans) {
            try {
                ask(place(), List.of(span), 100);
                finish(open.removeLast(), true);
            } catch (TierMemException e) {
                require(
                        String.valueOf(e.getMessage()).contains(Simulation.UNMAPPED),
                        "no slice came: " + e.getMessage());
            }
        }
    }
}
