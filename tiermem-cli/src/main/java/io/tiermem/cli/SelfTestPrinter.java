package io.tiermem.cli;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.tiermem.api.Sizes;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.cli.selftest.SelfTest.Check;
import io.tiermem.cli.selftest.SelfTest.Measured;
import io.tiermem.cli.selftest.SelfTest.Report;
import io.tiermem.cli.selftest.SelfTest.Status;
import io.tiermem.cli.selftest.Transfer;
import java.util.List;
import java.util.Locale;

/** Presents what the self-test found. */
record SelfTestPrinter(Terminal terminal, Report report) {
    /** Prints the report, and then throws if a check failed. */
    void print(boolean json) {
        List<String> failed = report.checks().stream()
                .filter(check -> check.status() == Status.FAILED)
                .map(Check::name)
                .toList();
        if (json) {
            terminal.printJson(toJson(failed.isEmpty()));
        } else {
            printTables();
        }
        if (!failed.isEmpty()) {
            throw new TierMemException(
                    Reason.DAMAGED, "the self-test failed for " + String.join(", ", failed) + "; its report says why");
        }
    }

    private ObjectNode toJson(boolean passed) {
        ObjectNode result =
                JsonNodeFactory.instance.objectNode().put("passed", passed).put("test_double", report.testDouble());
        ArrayNode checks = result.putArray("checks");
        for (Check check : report.checks()) {
            checks.addObject()
                    .put("name", check.name())
                    .put("status", status(check))
                    .put("detail", check.detail());
        }
        ArrayNode transfers = result.putArray("transfers");
        for (Transfer transfer : report.transfers()) {
            transfers
                    .addObject()
                    .put("gpu", transfer.gpu())
                    .put("direction", transfer.toDevice() ? "to_device" : "to_host")
                    .put("bytes_per_second", Math.round(transfer.leased()))
                    .put("memcpy_bytes_per_second", Math.round(transfer.plain()))
                    .put("share_of_memcpy", transfer.share());
        }
        Measured measured = report.measured();
        if (measured != null) {
            ObjectNode figures = result.put("measured_gpu", measured.gpu())
                    .put("cuda_version", measured.cudaVersion())
                    .putObject(report.testDouble() ? "test_double_figures" : "figures");
            measured.figures().forEach(figures::put);
        }
        return result;
    }

    private void printTables() {
        var checks = new Table().row("Check", "Result", "Detail");
        report.checks().forEach(check -> checks.row(check.name(), status(check), check.detail()));
        checks.print(terminal.out());
        Measured measured = report.measured();
        if (measured != null) {
            printFigures(measured);
        }
        if (!report.transfers().isEmpty()) {
            var speeds = new Table().row("Transfer", "Lease", "cuMemcpy", "Share");
            for (Transfer transfer : report.transfers()) {
                speeds.row(
                        (transfer.toDevice() ? "to GPU " : "from GPU ") + transfer.gpu(),
                        format("%.2f GB/s", transfer.leased() / 1e9),
                        format("%.2f GB/s", transfer.plain() / 1e9),
                        share(transfer.share()));
            }
            terminal.out().println();
            speeds.print(terminal.out());
        }
    }

    private void printFigures(Measured measured) {
        terminal.out()
                .printf(
                        report.testDouble()
                                ? "%nThese figures time a test double of the CUDA driver, and say nothing of any GPU.%n"
                                : "%n");
        var table = new Table().row("Figure", measured.gpu() + ", CUDA " + measured.cudaVersion());
        measured.figures().forEach((key, value) -> table.row(key, withUnit(key, value)));
        table.print(terminal.out());
    }

    /** The end of a key tells its unit. */
    private String withUnit(String key, double value) {
        if (key.endsWith("_bytes_per_second")) {
            return format("%.2f GB/s", value / 1e9);
        } else if (key.endsWith("_seconds")) {
            return value < 1e-3 ? format("%.1f µs", value * 1e6) : format("%.2f ms", value * 1e3);
        } else if (key.endsWith("_bytes")) {
            return Sizes.format(Math.round(value));
        }
        boolean hasTarget = key.equals("model_stream_share_of_memcpy") && !report.testDouble();
        return hasTarget ? share(value) : format("%.2f", value);
    }

    private static String share(double share) {
        return format("%.2f", share) + (share < Transfer.TARGET ? ", below the target of " + Transfer.TARGET : "");
    }

    private static String status(Check check) {
        return check.status().name().toLowerCase(Locale.ROOT);
    }

    private static String format(String pattern, double value) {
        return String.format(Locale.ROOT, pattern, value);
    }
}
