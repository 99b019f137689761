package io.tiermem.core.events;

import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import jdk.jfr.Category;
import jdk.jfr.DataAmount;
import jdk.jfr.Description;
import jdk.jfr.Event;
import jdk.jfr.Label;
import jdk.jfr.Name;
import jdk.jfr.StackTrace;
import org.jspecify.annotations.Nullable;

@Name("io.tiermem.Fault")
@Label("Fault")
@Description("A transfer or a mapping of a page failed")
@Category("tiermem")
@StackTrace(false)
final class FaultEvent extends Event {
    @Label("Tenant")
    @Nullable
    String tenant;

    @Label("Region")
    @Nullable
    String region;

    @Label("Offset")
    @DataAmount
    long offset;

    @Label("Source")
    @Nullable
    String source;

    @Label("Target")
    @Nullable
    String target;

    @Label("Reason")
    @Nullable
    String reason;

    @Label("Message")
    @Nullable
    String message;

    static void emit(Events.Subject page, @Nullable Tier from, @Nullable Tier to, TierMemException failure) {
        var event = new FaultEvent();
        event.tenant = page.tenant();
        event.region = page.region();
        event.offset = page.offset();
        event.source = from == null ? null : from.name();
        event.target = to == null ? null : to.name();
        event.reason = failure.reason().name();
        event.message = failure.getMessage();
        event.commit();
    }
}
