package io.tiermem.sim;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.sim.FaultSpec.Kind;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SplittableRandom;
import org.jspecify.annotations.Nullable;

/** Decides which operations a fault strikes. Its draws depend only on the seed and on the order of operations. */
final class Injector {
    private record Rule(FaultSpec fault, double probability, boolean once) {}

    private final Clock clock;
    private final SplittableRandom random;
    private final List<Rule> rules = new ArrayList<>();
    private long injected;

    // Only the clock's events touch these two.
    private final Set<Runnable> stalled = new LinkedHashSet<>();
    private final Map<Part, Clock.Event> throttled = new LinkedHashMap<>();

    Injector(Clock clock, long seed) {
        this.clock = clock;
        random = new SplittableRandom(seed);
    }

    synchronized void add(FaultSpec fault, double probability, boolean once) {
        rules.add(new Rule(fault, probability, once));
    }

    synchronized void stop() {
        rules.clear();
        clock.after(0, () -> {
            List.copyOf(throttled.keySet()).forEach(this::cool);
            List.copyOf(stalled).forEach(this::resume);
        });
    }

    synchronized void count() {
        injected++;
    }

    synchronized long injected() {
        return injected;
    }

    synchronized int draw(int bound) {
        return random.nextInt(bound);
    }

    /** Returns the fault of a kind that strikes this operation on a place, if any does. */
    synchronized @Nullable FaultSpec strike(Kind kind, Endpoint place) {
        for (int i = 0; i < rules.size(); i++) {
            Rule rule = rules.get(i);
            if (rule.fault.kind() == kind && applies(rule.fault, place) && random.nextDouble() < rule.probability) {
                if (rule.once) {
                    rules.remove(i);
                }
                injected++;
                return rule.fault;
            }
        }
        return null;
    }

    private static boolean applies(FaultSpec fault, Endpoint place) {
        Gpu gpu = place.gpu();
        return fault.tier() == place.tier()
                && (gpu == null || fault.gpu() == FaultSpec.ANY_GPU || fault.gpu() == gpu.ordinal);
    }

    /** Throws if an error strikes, after leaving behind what a failure may. */
    void mayFail(Endpoint place, String operation, Runnable damage) {
        if (strike(Kind.ERROR, place) != null) {
            damage.run();
            throw new TierMemException(
                    Reason.IO, "An injected error failed " + operation + " on " + place.tier() + "; try again");
        }
    }

    void mayBeFull(Endpoint place) {
        if (strike(Kind.FULL, place) != null) {
            throw new TierMemException(
                    Reason.NO_CAPACITY, "An injected fault left " + place.tier() + " without room; use less of it");
        }
    }

    /** Starts a transfer, unless it stalls at this end. It is called by an event. */
    void disturb(@Nullable Endpoint place, Runnable transfer) {
        if (place == null) {
            transfer.run();
            return;
        }
        FaultSpec heat = strike(Kind.THROTTLE, place);
        if (heat != null) {
            Part part = place.part();
            cool(part);
            part.throttle(heat.share());
            throttled.put(part, clock.at(clock.eventTime + heat.nanos(), () -> cool(part)));
        }
        FaultSpec stall = strike(Kind.STALL, place);
        if (stall == null) {
            transfer.run();
        } else {
            stalled.add(transfer);
            clock.at(clock.eventTime + stall.nanos(), () -> resume(transfer));
        }
    }

    private void cool(Part part) {
        Clock.Event end = throttled.remove(part);
        if (end != null) {
            clock.cancel(end);
            part.throttle(1);
        }
    }

    private void resume(Runnable transfer) {
        if (stalled.remove(transfer)) {
            transfer.run();
        }
    }
}
