package io.tiermem.planner;

import io.tiermem.api.Tier;

/**
 * Dollars: for each GPU with its memory, for the rest of the host, and for each GB of the other tiers.
 *
 * @param years over which the purchase is written off
 * @param hourly the rent of the whole configuration, which replaces the rest; or 0
 */
public record Prices(double gpu, double host, double dram, double cxl, double nvme, double years, double hourly) {
    public static final Prices DEFAULT = new Prices(Catalog.H100.price(), 0, 6.5, 6.5, 0.1, 3, 0);

    private static final double HOURS_A_YEAR = 365 * 24;

    double purchase(Hardware hardware) {
        double memory = dram * hardware.capacity(Tier.DRAM)
                + cxl * hardware.capacity(Tier.CXL)
                + nvme * hardware.capacity(Tier.NVME);
        return host + memory / 1e9 + (hardware.has(Tier.HBM) ? gpu * hardware.gpus() : 0);
    }

    double perHour(Hardware hardware) {
        return hourly > 0 ? hourly : purchase(hardware) / (years * HOURS_A_YEAR);
    }
}
