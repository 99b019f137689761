package io.tiermem.core.events;

import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.spi.Place;
import io.tiermem.api.spi.Platform;
import io.tiermem.api.spi.Signal;
import jdk.jfr.FlightRecorder;
import org.jspecify.annotations.Nullable;

/**
 * Tells Java Flight Recorder what the runtime does. docs/observability.md lists the events.
 *
 * <p>No event class is loaded until something has started the recorder, since that slows the start of a JVM, and a
 * linked image may lack the module. Events only read the runtime's clock, so an emulation runs the same when recorded.
 */
public final class Events {
    private static final boolean LINKED =
            ModuleLayer.boot().findModule("jdk.jfr").isPresent();
    private static final Span UNRECORDED = _ -> {};

    /** Something that has begun. */
    public interface Span {
        void end(@Nullable RuntimeException failure);
    }

    /** The bytes that an event is about: where they start in one of a tenant's regions. */
    public record Subject(String tenant, String region, long offset) {}

    private Events() {}

    private static boolean on() {
        return LINKED && FlightRecorder.isInitialized();
    }

    /** A thread begins to wait for a lease on a side. */
    public static Span stall(Platform platform, Subject first, long bytes, boolean onDevice) {
        return on() ? StallEvent.start(platform, first, bytes, onDevice) : UNRECORDED;
    }

    /** A job is submitted. One that lacks a source or a target only remaps or zeroes, and is no migration. */
    public static Span migration(
            Platform platform, Subject page, @Nullable Place from, @Nullable Place to, long bytes, boolean demand) {
        return on() && from != null && to != null
                ? MigrationEvent.start(platform, page, from.tier(), to.tier(), bytes, demand)
                : UNRECORDED;
    }

    /** A job has failed. */
    public static void fault(Subject page, @Nullable Place from, @Nullable Place to, TierMemException failure) {
        if (on()) {
            FaultEvent.emit(page, tier(from), tier(to), failure);
        }
    }

    private static @Nullable Tier tier(@Nullable Place place) {
        return place == null ? null : place.tier();
    }

    /** Returns a new signal, on which a wait is a stall of a KV cache. */
    public static Signal kvSignal(Platform platform) {
        return on() ? KvStallEvent.around(platform, platform.newSignal()) : platform.newSignal();
    }

    /** A KV cache's folder or pool has failed, was late or held a damaged block. */
    public static void kvFault(String kind, String detail) {
        if (on()) {
            KvFaultEvent.emit(kind, detail);
        }
    }
}
