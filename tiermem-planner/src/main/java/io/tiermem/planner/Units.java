package io.tiermem.planner;

import io.tiermem.api.Sizes;
import io.tiermem.api.Tier;
import java.math.BigDecimal;
import java.math.MathContext;
import java.util.List;
import java.util.Locale;

/** Figures as hardware is sold: in powers of 1,000. */
public final class Units {
    private static final List<String> SIZES = List.of("B", "kB", "MB", "GB", "TB", "PB");

    private Units() {}

    /** Writes three significant digits, or a whole number from 1,000 up. */
    public static String number(double value) {
        return Math.abs(value) >= 1000
                ? String.format(Locale.ROOT, "%,.0f", value)
                : new BigDecimal(value, new MathContext(3)).stripTrailingZeros().toPlainString();
    }

    /** Writes a count of parameters as a model's card does. */
    public static String count(double value) {
        return value < 1e9 ? number(value / 1e6) + " million" : number(value / 1e9) + " billion";
    }

    public static String size(double bytes) {
        int power = Math.clamp((long) (Math.log10(bytes) / 3), 0, SIZES.size() - 1);
        return number(bytes / Math.pow(1000, power)) + " " + SIZES.get(power);
    }

    public static String percent(double share) {
        return Math.round(100 * share) + "%";
    }

    public static String key(Tier tier) {
        return tier.name().toLowerCase(Locale.ROOT);
    }

    public static String name(Tier tier) {
        return tier == Tier.NVME ? "NVMe" : tier.name();
    }

    /** Reads a bandwidth such as {@code 128GB/s}, in bytes a second. */
    public static double bandwidth(String text) {
        if (text.matches(".*[KMGT]b(/s|ps)")) {
            throw Errors.badInput("'" + text + "' looks like bits; give bytes, as in 128GB/s");
        }
        long speed = text.matches("(?i)[\\d.]+ ?[kmgtp]i?b?/s") ? Sizes.parse(text.substring(0, text.length() - 2)) : 0;
        if (speed < 1_000_000) {
            throw Errors.badInput("'" + text + "' is not a bandwidth of 1MB/s or more; write it like 128GB/s");
        }
        return (double) speed;
    }
}
