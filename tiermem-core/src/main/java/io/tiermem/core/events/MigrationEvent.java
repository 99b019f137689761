package io.tiermem.core.events;

import io.tiermem.api.Tier;
import io.tiermem.api.spi.Platform;
import jdk.jfr.DataAmount;
import jdk.jfr.Description;
import jdk.jfr.Label;
import jdk.jfr.Name;
import jdk.jfr.StackTrace;
import org.jspecify.annotations.Nullable;

@Name("io.tiermem.Migration")
@Label("Migration")
@Description("A page was copied from one tier to another")
@StackTrace(false)
final class MigrationEvent extends TimedEvent {
    @Label("Tenant")
    @Nullable
    String tenant;

    @Label("Region")
    @Nullable
    String region;

    @Label("Offset")
    @DataAmount
    long offset;

    @Label("Bytes")
    @DataAmount
    long bytes;

    @Label("Source")
    @Nullable
    String source;

    @Label("Target")
    @Nullable
    String target;

    @Label("Demand")
    @Description("Whether a lease asked for it, and not prefetch or upkeep")
    boolean demand;

    static Events.Span start(Platform platform, Events.Subject page, Tier from, Tier to, long bytes, boolean demand) {
        var event = new MigrationEvent();
        long began = event.beginOn(platform);
        return failure -> {
            if (failure == null && event.endOn(platform, began)) {
                event.tenant = page.tenant();
                event.region = page.region();
                event.offset = page.offset();
                event.bytes = bytes;
                event.source = from.name();
                event.target = to.name();
                event.demand = demand;
                event.commit();
            }
        };
    }
}
