package io.tiermem.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.cli.env.Environment;
import io.tiermem.llama.internal.ffi.Libllama;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;

/** Finds libllama: the one that the user names, the system's, or one that the launcher's script installs. */
public record LlamaLocator(Environment environment, Consumer<String> notes) {
    /** Says how to get a library that suits this processor. */
    static final String REMEDY =
            "run scripts/install-llama.sh --tuned, and set " + Libllama.VARIABLE + " to the path that it prints";

    /** Returns a library, installing one if need be. */
    public Libllama fetch() {
        return named().or(this::ofSystem)
                .or(this::install)
                .orElseThrow(() ->
                        new TierMemException(Reason.UNAVAILABLE, "there is no libllama to run GGUF models; " + REMEDY));
    }

    /** Returns the library that {@link #fetch} would, if that needs no download. */
    Optional<Libllama> find() {
        return named().or(this::ofSystem).or(() -> install("--cached"));
    }

    private Optional<Libllama> named() {
        return environment.path(Libllama.VARIABLE).map(Libllama::open);
    }

    private Optional<Libllama> ofSystem() {
        try {
            return Libllama.ofSystem();
        } catch (TierMemException e) {
            notes.accept("Not using the system's library: " + e.getMessage());
            return Optional.empty();
        }
    }

    private Optional<Libllama> install(String... options) {
        String scripts = System.getProperty("tiermem.scripts");
        if (scripts == null) {
            return Optional.empty();
        }
        List<String> command =
                new ArrayList<>(List.of(Path.of(scripts, "install-llama.sh").toString()));
        command.addAll(List.of(options));
        try {
            // The script shows its progress on the real standard error, and says there why it fails.
            Process script = new ProcessBuilder(command)
                    .redirectError(
                            options.length == 0 ? ProcessBuilder.Redirect.INHERIT : ProcessBuilder.Redirect.DISCARD)
                    .start();
            Runtime.getRuntime().addShutdownHook(new Thread(() -> stop(script)));
            String path = new String(script.getInputStream().readAllBytes(), UTF_8).strip();
            return script.onExit().join().exitValue() == 0
                    ? Optional.of(Libllama.open(Path.of(path)))
                    : Optional.empty();
        } catch (IOException e) {
            throw new TierMemException(Reason.UNAVAILABLE, "cannot run " + command.getFirst() + "; " + REMEDY, e);
        }
    }

    private static void stop(Process script) {
        if (script.isAlive()) {
            List<ProcessHandle> children = script.descendants().toList();
            script.destroy();
            children.forEach(ProcessHandle::destroy);
        }
    }
}
