package io.tiermem.bench;

import io.tiermem.bench.micro.Leases;
import java.nio.file.Path;
import picocli.CommandLine.Command;

/** What a lease costs, from {@link Leases}. */
@Command(name = "lease", description = "A lease against a read lock, and leased memory against the JDK's.")
final class LeaseBench extends Bench {
    @Override
    void measure(Path folder, Report report) throws Exception {
        var jmh = new Jmh(Leases.class, folder);
        report.atMost("lease_over_read_lock", jmh.score("lease") / jmh.score("readLock"), 3);
        report.atMost("scan_over_plain", jmh.score("scanLeased") / jmh.score("scanPlain"), 1.02);
        report.put("lease_nanoseconds", jmh.score("lease"));
        report.put("confined_write_nanoseconds", jmh.score("confinedWrite"));
        report.put("shared_write_nanoseconds", jmh.score("sharedWrite"));
        report.put("read_lock_nanoseconds", jmh.score("readLock"));
        report.put("scan_bytes_per_second", (long) (1e9 * Leases.BYTES / jmh.score("scanLeased")));
        report.put("plain_scan_bytes_per_second", (long) (1e9 * Leases.BYTES / jmh.score("scanPlain")));
    }
}
