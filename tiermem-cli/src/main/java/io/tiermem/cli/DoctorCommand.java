package io.tiermem.cli;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.cli.env.Environment;
import io.tiermem.cli.selftest.SelfTest;
import io.tiermem.shim.HostCheck;
import io.tiermem.shim.HostCheck.Finding;
import io.tiermem.trace.Routing;
import io.tiermem.trace.RoutingFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** Presents what {@link HostCheck} finds. */
@Command(name = "doctor", description = "Show this host's tiers and fast paths, and how to get the missing ones.")
final class DoctorCommand implements Runnable {
    private final Terminal terminal;
    private final Environment environment;

    @Option(
            names = "--dir",
            paramLabel = "FOLDER",
            description = "A writable folder on the drive to measure. Default: the current folder, or else the cache.")
    @Nullable
    String dir;

    @Option(
            names = "--self-test",
            description = "Check data and coherence on every tier present, and measure a GPU's driver and link.")
    boolean selfTest;

    @Option(
            names = "--routing",
            paramLabel = "FILE",
            description = "A routing trace (CSV) whose experts the self-test caches on a GPU. Default: a made-up one.")
    @Nullable
    String routing;

    @Mixin
    CxlPlace cxl = new CxlPlace();

    @Mixin
    JsonOption json = new JsonOption();

    DoctorCommand(Terminal terminal, Environment environment) {
        this.terminal = terminal;
        this.environment = environment;
    }

    @Override
    public void run() {
        Path folder = folder().toAbsolutePath().normalize();
        if (selfTest) {
            Routing trace = routing == null ? null : RoutingFile.read(environment.expand(routing));
            var report = SelfTest.run(folder, cxl.node, cxl.device, trace, terminal.err()::println);
            new SelfTestPrinter(terminal, report).print(json.on);
            return;
        } else if (routing != null) {
            throw new TierMemException(Reason.BAD_INPUT, "--routing is for the self-test; add --self-test");
        }
        terminal.err().println("Measuring memory, and the drive of " + folder);
        List<Finding> findings = new ArrayList<>(HostCheck.run(folder, cxl.node == null ? -1 : cxl.node, cxl.device));
        findings.add(libllama());
        if (json.on) {
            terminal.printJson(toJson(folder, findings));
        } else {
            print(findings);
        }
    }

    private Finding libllama() {
        String name = "libllama";
        try {
            return new LlamaLocator(environment, terminal.err()::println)
                    .find()
                    .map(library -> new Finding(
                            name,
                            true,
                            library.name() + ", release " + library.release() + ", with "
                                    + String.join(" ", library.cpuFeatures()),
                            library.slow() ? "it is slow without vector instructions; " + LlamaLocator.REMEDY : "",
                            0))
                    .orElseGet(() -> new Finding(
                            name,
                            false,
                            "none is installed",
                            "the first GGUF model builds one, as scripts/install-llama.sh does",
                            0));
        } catch (TierMemException e) {
            return new Finding(name, false, String.valueOf(e.getMessage()), LlamaLocator.REMEDY, 0);
        }
    }

    private Path folder() {
        if (dir == null) {
            return Files.isWritable(Path.of(".")) ? Path.of(".") : environment.createOwnCache();
        }
        Path folder = environment.expand(dir);
        if (!Files.isDirectory(folder) || !Files.isWritable(folder)) {
            throw new TierMemException(
                    Reason.BAD_INPUT, folder + " is not a writable folder; give --dir one on the drive to measure");
        }
        return folder;
    }

    private static ObjectNode toJson(Path folder, List<Finding> findings) {
        ObjectNode result = JsonNodeFactory.instance.objectNode().put("folder", folder.toString());
        ArrayNode entries = result.putArray("findings");
        for (Finding finding : findings) {
            entries.addObject()
                    .put("name", finding.name())
                    .put("available", finding.available())
                    .put("detail", finding.detail())
                    .put("remedy", finding.remedy().isEmpty() ? null : finding.remedy())
                    .put(
                            "bytes_per_second",
                            finding.bytesPerSecond() > 0 ? (Long) Math.round(finding.bytesPerSecond()) : null);
        }
        return result;
    }

    private void print(List<Finding> findings) {
        var table = new Table().row("Feature", "Here", "Speed", "Detail");
        var remedies = new Table();
        for (Finding finding : findings) {
            table.row(finding.name(), finding.available() ? "yes" : "no", speed(finding), finding.detail());
            if (!finding.remedy().isEmpty()) {
                remedies.row(finding.name(), finding.remedy());
            }
        }
        table.print(terminal.out());
        if (findings.stream().anyMatch(finding -> !finding.remedy().isEmpty())) {
            terminal.out().printf("%nTo get what is missing:%n");
            remedies.print(terminal.out());
        }
    }

    private static String speed(Finding finding) {
        return finding.bytesPerSecond() > 0
                ? String.format(Locale.ROOT, "%.2f GB/s", finding.bytesPerSecond() / 1e9)
                : "";
    }
}
