package io.tiermem.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.tiermem.cli.env.Environment;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.PrintWriter;

/** The entry point of the command line: it sets up the process, and {@link Cli} does the rest. */
public final class Main {
    private Main() {}

    /** Runs one command and exits with its code. */
    public static void main(String[] args) {
        var environment = new Environment(System.getenv());
        setDefault("org.slf4j.simpleLogger.defaultLogLevel", environment.isOn(Failures.DEBUG) ? "debug" : "warn");
        // The cache says once that its pool is down; the pool's client would say so for as long as it is.
        setDefault("org.slf4j.simpleLogger.log.io.lettuce", environment.isOn(Failures.DEBUG) ? "info" : "error");
        setDefault("org.slf4j.simpleLogger.log.io.netty", "warn");
        setDefault("org.slf4j.simpleLogger.showThreadName", "false");
        setDefault("org.slf4j.simpleLogger.showLogName", "false");
        // Java would not send a proxy the password in HTTPS_PROXY.
        setDefault("jdk.http.auth.tunneling.disabledSchemes", "");

        // Standard output carries the result alone, whatever a library prints.
        System.setOut(System.err);
        var terminal = new Terminal(
                writer(FileDescriptor.out), writer(FileDescriptor.err), Integer.getInteger("tiermem.columns", 0));
        System.exit(new Cli(terminal, environment).run(args));
    }

    private static PrintWriter writer(FileDescriptor descriptor) {
        return new PrintWriter(new FileOutputStream(descriptor), true, UTF_8);
    }

    private static void setDefault(String property, String value) {
        System.setProperty(property, System.getProperty(property, value));
    }
}
