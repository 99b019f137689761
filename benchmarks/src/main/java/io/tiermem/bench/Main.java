package io.tiermem.bench;

import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.ScopeType;

/** The {@code bench} command. */
@Command(
        name = "tiermem bench",
        description = "Measures tiermem beside its peers. Run it with nothing else running.",
        mixinStandardHelpOptions = true,
        scope = ScopeType.INHERIT,
        subcommands = {
            WeightsBench.class,
            ExpertsBench.class,
            ServeBench.class,
            PeersBench.class,
            LeaseBench.class,
            ContentionBench.class,
            SpillBench.class,
            AllocatorBench.class,
            KvBench.class,
            PoolBench.class,
            DeviceBench.class,
            PlannerBench.class,
            FaultsBench.class
        })
public final class Main {
    private Main() {}

    public static void main(String[] args) {
        var line = new CommandLine(new Main()).setCaseInsensitiveEnumValuesAllowed(true);
        String names = String.join(", ", line.getSubcommands().keySet());
        line.setParameterExceptionHandler((e, _) -> fail(e.getMessage() + "; the benchmarks are " + names, 2));
        line.setExecutionExceptionHandler((e, _, _) -> fail(e.getMessage() == null ? e.toString() : e.getMessage(), 1));
        System.exit(line.execute(args));
    }

    private static int fail(String message, int status) {
        System.err.println("tiermem: " + message);
        return status;
    }
}
