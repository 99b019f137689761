package io.tiermem.planner;

import io.tiermem.api.Tier;
import io.tiermem.planner.Estimate.Placed;
import java.util.List;

/**
 * What a prefix cache saves, in the room that the weights and the batch leave in each tier. A faster tier serves the hits
 * that it and those above it would have alone.
 *
 * @param rate the share of a prompt that needs no compute
 * @param secondsToLoad the KV of that share, for one prompt
 */
record PrefixHits(double rate, double secondsToLoad) {
    static PrefixHits of(Planner planner, List<Placed> placement) {
        Hardware hardware = planner.hardware();
        double kvBytesPerToken = planner.cachedBytesPerToken();
        double room = 0;
        double rate = 0;
        double seconds = 0;
        for (Placed placed : placement) {
            Tier tier = placed.tier();
            long taken =
                    tier == Tier.NVME ? Math.max(placed.bytes(), planner.model().bytes()) : placed.bytes();
            room += Math.max(0, placed.capacity() - taken);
            boolean withPool = tier != hardware.top() && placed.equals(placement.getLast());
            double more = Math.max(0, planner.workload().reuse().hitRate(room / kvBytesPerToken, withPool) - rate);
            rate += more;
            if (tier != hardware.top()) {
                seconds += more
                        * planner.workload().context()
                        * kvBytesPerToken
                        / Math.min(hardware.bandwidth(tier), hardware.linkBandwidth());
            }
        }
        return new PrefixHits(rate, seconds);
    }
}
