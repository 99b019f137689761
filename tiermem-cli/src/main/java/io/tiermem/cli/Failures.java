package io.tiermem.cli;

import io.tiermem.api.TierMemException;
import io.tiermem.cli.env.Environment;
import io.tiermem.cli.hub.HubException;
import java.io.IOException;
import java.nio.file.InvalidPathException;
import java.util.List;
import java.util.Objects;
import picocli.CommandLine.ExecutionException;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.UnmatchedArgumentException;

/** Turns whatever a command throws into one line and an exit code. */
record Failures(Terminal terminal, Environment environment) {
    static final String DEBUG = "TIERMEM_DEBUG";

    static final int FAILED = 1;
    static final int BAD_USAGE = 2;
    static final int HUB_FAILED = 3;

    int report(Throwable thrown) {
        Throwable failure =
                thrown instanceof ExecutionException ? Objects.requireNonNullElse(thrown.getCause(), thrown) : thrown;
        terminal.err().println("tiermem: " + Terminal.printable(describe(failure)));
        if (environment.isOn(DEBUG)) {
            failure.printStackTrace(terminal.err());
        }
        return switch (failure) {
            case ParameterException _ -> BAD_USAGE;
            case HubException _ -> HUB_FAILED;
            default -> FAILED;
        };
    }

    private static String describe(Throwable failure) {
        return switch (failure) {
            case ParameterException usage -> usage.getMessage() + "; " + advice(usage);
            case TierMemException _, HubException _, InvalidPathException _ -> String.valueOf(failure.getMessage());
            case IOException _ -> "a file operation failed: " + failure;
            case OutOfMemoryError _ ->
                "Java ran out of memory (" + failure.getMessage()
                        + "); use fewer tokens, or raise its limit, as in TIERMEM_JAVA_OPTS=-Xmx8g";
            // This is how the JVM reports SIGBUS.
            case InternalError _
            when String.valueOf(failure.getMessage()).contains("unsafe memory access") ->
                "a model file was cut short or became unreadable while it was mapped; restore it and run again";
            default -> "unexpected " + failure + "; set " + DEBUG + "=1 to see where";
        };
    }

    private static String advice(ParameterException usage) {
        List<String> similar =
                usage instanceof UnmatchedArgumentException unknown ? unknown.getSuggestions() : List.of();
        return similar.isEmpty()
                ? "see " + usage.getCommandLine().getCommandSpec().qualifiedName() + " --help"
                : "did you mean " + similar.getFirst() + "?";
    }
}
