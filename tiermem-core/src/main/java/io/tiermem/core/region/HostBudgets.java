package io.tiermem.core.region;

import io.tiermem.api.Sizes;
import io.tiermem.api.Tier;
import io.tiermem.api.spi.FrameStore;
import io.tiermem.api.spi.Platform;
import io.tiermem.core.budget.TierLedger;
import org.slf4j.LoggerFactory;

/**
 * The DRAM and CXL budgets in bytes, which together stay within the memory that the process may use. A container
 * counts both against one limit, and kills the process that passes it.
 */
public record HostBudgets(long dram, long cxl) {
    /**
     * Settles the budgets of a new runtime. A default takes at most half of what the other budget leaves. Budgets that
     * are still too large are cut in proportion.
     *
     * @param dram the budget that the user set, or -1
     * @param cxl the budget that the user set, or -1
     * @param defaultCxl the default if nothing else bounded it
     */
    public static HostBudgets settle(Platform platform, long dram, long cxl, long defaultCxl) {
        FrameStore far = platform.cxl();
        long wantedDram = dram > 0 ? dram : platform.defaultDramBudget();
        if (far == null) {
            return new HostBudgets(wantedDram, 0);
        }
        long pageSize = platform.pageSize();
        long limit = platform.hostMemoryLimit() / pageSize;
        long leastCxl = TierLedger.spareFrames(far) + 1L;
        long dramPages = Limits.frames(platform.dram(), wantedDram, pageSize);
        long cxlPages = Limits.frames(far, cxl > 0 ? cxl : defaultCxl, pageSize);
        if (dram < 0) {
            dramPages = Math.clamp((limit - cxlPages) / 2, 1, dramPages);
        } else if (cxl < 0) {
            cxlPages = Math.clamp((limit - dramPages) / 2, leastCxl, cxlPages);
        }
        long sum = dramPages + cxlPages;
        if (sum > limit) {
            cxlPages = Math.max(leastCxl, limit * cxlPages / sum);
            dramPages = limit - cxlPages;
            warn(platform, sum, dramPages, cxlPages);
        }
        return new HostBudgets(dramPages * pageSize, cxlPages * pageSize);
    }

    /** Returns the frames that a tier gets when it is resized: those asked for, or what the other tier leaves. */
    static int fit(Platform platform, TierLedger ledger, int frames, int otherFrames, int oldFrames) {
        // The container's limit may have been lowered since the old budget was set.
        long room = Math.max(oldFrames, platform.hostMemoryLimit() / platform.pageSize() - otherFrames);
        if (frames <= room) {
            return frames;
        }
        boolean isDram = ledger.tier() == Tier.DRAM;
        warn(platform, (long) frames + otherFrames, isDram ? room : otherFrames, isDram ? otherFrames : room);
        return (int) room;
    }

    private static void warn(Platform platform, long askedPages, long dramPages, long cxlPages) {
        long pageSize = platform.pageSize();
        LoggerFactory.getLogger("io.tiermem")
                .warn(
                        "The DRAM and CXL budgets come to {}, and this process may use {} of both together, so they"
                                + " are cut to {} of DRAM and {} of CXL; set lower ones that leave room for the JVM,"
                                + " or raise the container's memory limit",
                        Sizes.format(askedPages * pageSize),
                        Sizes.format(platform.hostMemoryLimit()),
                        Sizes.format(dramPages * pageSize),
                        Sizes.format(cxlPages * pageSize));
    }
}
