package io.tiermem.core.events;

import io.tiermem.api.spi.Platform;
import jdk.jfr.DataAmount;
import jdk.jfr.Description;
import jdk.jfr.Label;
import jdk.jfr.Name;
import org.jspecify.annotations.Nullable;

@Name("io.tiermem.Stall")
@Label("Stall")
@Description("A thread waited for a lease")
final class StallEvent extends TimedEvent {
    @Label("Tenant")
    @Nullable
    String tenant;

    @Label("Region")
    @Description("That of the lease's first range")
    @Nullable
    String region;

    @Label("Offset")
    @DataAmount
    long offset;

    @Label("Bytes")
    @Description("Of all the lease's ranges")
    @DataAmount
    long bytes;

    @Label("On Device")
    boolean onDevice;

    @Label("Failure")
    @Nullable
    String failure;

    static Events.Span start(Platform platform, Events.Subject first, long bytes, boolean onDevice) {
        var event = new StallEvent();
        long began = event.beginOn(platform);
        return failure -> {
            if (event.endOn(platform, began)) {
                event.tenant = first.tenant();
                event.region = first.region();
                event.offset = first.offset();
                event.bytes = bytes;
                event.onDevice = onDevice;
                event.failure = failure == null ? null : failure.getMessage();
                event.commit();
            }
        };
    }
}
