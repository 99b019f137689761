package io.tiermem.planner;

/**
 * Speeds measured on a real host. Where the drive and the engine take the same processors or memory channels, each is
 * slower beside the other than alone.
 *
 * @param seconds a decoding step with all the weights in memory
 * @param secondsBesideDrive the same while the drive reads flat out, or 0 if not measured
 * @param driveBesideCompute the drive's bytes a second meanwhile
 */
public record Measured(double seconds, double secondsBesideDrive, double driveBesideCompute) {
    /** The mean speeds over one step: how much longer its compute takes, and the drive's bytes a second. */
    record Together(double slowdown, double drive) {}

    /** Returns the speed of an engine that the drive does not slow. */
    public static Measured alone(double seconds) {
        return new Measured(seconds, 0, 0);
    }

    boolean contended() {
        return secondsBesideDrive > 0;
    }

    /** Both run at their slower speeds until one is done, and the other then ends at its own. */
    Together together(double computeSeconds, double bytes, double driveAlone) {
        double slowdown = secondsBesideDrive / seconds;
        double computing = computeSeconds * slowdown;
        double reading = bytes / driveBesideCompute;
        if (reading <= computing) {
            return new Together(1 + (slowdown - 1) * reading / computing, driveBesideCompute);
        }
        return new Together(slowdown, bytes / (computing + (bytes - computing * driveBesideCompute) / driveAlone));
    }
}
