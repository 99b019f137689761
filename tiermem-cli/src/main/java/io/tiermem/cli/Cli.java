package io.tiermem.cli;

import io.tiermem.cli.env.Environment;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Help.Ansi;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ScopeType;

/** The commands, wired to a terminal and an environment. */
@Command(
        name = "tiermem",
        description = "Runs models that are larger than memory.",
        synopsisSubcommandLabel = "COMMAND",
        footer = {"", "Try: " + Cli.NAME + " generate --dram 160MiB --prompt \"Why is the sky blue?\""})
final class Cli {
    /** How the user starts it. The archive's script sets the property, and picocli fills it in. */
    static final String NAME = "${sys:tiermem.command:-./tiermem}";

    private final Terminal terminal;
    private final Environment environment;

    @Option(
            names = {"-h", "--help"},
            usageHelp = true,
            scope = ScopeType.INHERIT,
            description = "Show this help.")
    boolean help;

    @Option(names = "--version", versionHelp = true, description = "Show the version.")
    boolean version;

    Cli(Terminal terminal, Environment environment) {
        this.terminal = terminal;
        this.environment = environment;
    }

    /** Runs one command and returns its exit code. */
    int run(String... args) {
        var models = new ModelLocator(terminal, environment);
        CommandLine commands = new CommandLine(this)
                .addSubcommand(new GenerateCommand(terminal, models))
                .addSubcommand(new ServeCommand(terminal, models))
                .addSubcommand(new InspectCommand(terminal, models))
                .addSubcommand(new DoctorCommand(terminal, environment))
                .addSubcommand(
                        new CommandLine(new PlanCommand(terminal, models)).addSubcommand(new PoolingCommand(terminal)))
                .addSubcommand(new ReplayCommand(terminal))
                .addSubcommand("bench", bench())
                .setExpandAtFiles(false) // A prompt may start with @.
                .setOverwrittenOptionsAllowed(true)
                .setOut(terminal.out())
                .setErr(terminal.err());
        commands.getCommandSpec().version("tiermem " + versionOfJar());
        try {
            var parsed = commands.parseArgs(withUnitsJoined(withHelpAsOption(args)));
            commands.setColorScheme(CommandLine.Help.defaultColorScheme(terminal.interactive() ? Ansi.AUTO : Ansi.OFF));
            int code = commands.getExecutionStrategy().execute(parsed);
            return terminal.out().checkError() ? Failures.FAILED : code; // A closed pipe or a full disk.
        } catch (RuntimeException | Error e) {
            if (e.getCause() instanceof Terminal.OutputClosed) {
                return Failures.FAILED;
            }
            return new Failures(terminal, environment).report(e);
        }
    }

    private static String versionOfJar() {
        return Objects.requireNonNullElse(Cli.class.getPackage().getImplementationVersion(), "(not run from its jar)");
    }

    /** Reads {@code help COMMAND}, and no arguments at all, as a request for help. */
    private static String[] withHelpAsOption(String[] args) {
        return args.length == 0 || args[0].equals("help")
                ? Stream.concat(Stream.of(args).skip(1), Stream.of("--help")).toArray(String[]::new)
                : args;
    }

    /** Reads {@code --dram 8 GiB}, which the shell has split, as one size. */
    private static String[] withUnitsJoined(String[] args) {
        List<String> joined = new ArrayList<>();
        for (int i = 0; i < args.length; i++) {
            if (i > 0 && args[i].matches("(?i)[kmgt]i?b?|b") && args[i - 1].matches("(--[\\w-]+=)?[\\d.]+")) {
                joined.add(joined.removeLast() + " " + args[i]);
            } else {
                joined.add(args[i]);
            }
        }
        return joined.toArray(String[]::new);
    }

    /** The launcher runs the benchmarks from their own module; this entry is for the help. */
    private static CommandSpec bench() {
        CommandSpec bench = CommandSpec.create();
        bench.usageMessage().description("Measure tiermem against its peers: ./tiermem bench NAME, in a clone.");
        return bench;
    }
}
