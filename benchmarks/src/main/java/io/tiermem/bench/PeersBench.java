package io.tiermem.bench;

import io.tiermem.llama.internal.ffi.Libllama;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** How much other engines slow down under the balloon of {@link WeightsBench}, each against itself. */
@Command(name = "peers", description = "llama.cpp and accelerate on the model and balloon of 'weights'.")
final class PeersBench extends Bench {
    @Option(names = "--layers", description = "Layers of the model. Default: 28.")
    private int layers = BenchModel.LAYERS;

    @Option(names = "--python", description = "A Python with gguf, torch, transformers and accelerate.")
    private String python = "python3";

    @Option(
            names = "--llama-bench",
            description = "llama.cpp's benchmark program, to run instead of the tuned libllama.")
    private @Nullable String llamaBench;

    @Override
    void measure(Path folder, Report report) throws Exception {
        if (!Programs.runs(python, "-c", "import gguf, torch, transformers, accelerate")) {
            throw new IOException("run 'pip install gguf torch transformers accelerate', or name another --python");
        }
        if (llamaBench != null && !Programs.runs(llamaBench, "--help")) {
            throw new IOException("cannot run " + llamaBench + "; check the path, or leave out --llama-bench");
        }
        Libllama library = llamaBench == null ? GgufRun.tunedLibrary() : null;
        BenchModel model = BenchModel.write(folder, layers, 3);
        Path gguf = folder.resolve("model.gguf");
        script(folder, "to_gguf.py", model.folder(), gguf);

        double llamaFits = llama(library, gguf);
        double accelerateFits = script(folder, "offload.py", model.folder(), 0);
        double llama;
        double accelerate = Double.POSITIVE_INFINITY;
        try (Balloon balloon = model.balloon()) {
            model.uncache();
            llama = llama(library, gguf);
            Kernel.uncache(gguf);
            // Python and the layer in use take the rest.
            for (double share : new double[] {0.5, 0.7}) {
                model.uncache();
                accelerate = Math.min(
                        accelerate, script(folder, "offload.py", model.folder(), (long) (share * balloon.left)));
            }
        }
        report.put("llama_cpp_slowdown", llama / llamaFits);
        report.put("llama_cpp_seconds_per_token", llama);
        report.put("llama_cpp_fits_seconds_per_token", llamaFits);
        report.put("accelerate_slowdown", accelerate / accelerateFits);
        report.put("accelerate_seconds_per_token", accelerate);
        report.put("accelerate_fits_seconds_per_token", accelerateFits);
        report.put("model_bytes", model.bytes());
    }

    private double llama(@Nullable Libllama library, Path gguf) throws Exception {
        Kernel.uncache(gguf);
        say("Running llama.cpp");
        if (library != null) {
            return new GgufRun(
                            GgufRun.Side.MMAP,
                            0,
                            gguf,
                            new int[] {1},
                            IntStream.range(2, 16).toArray(),
                            2,
                            new int[0])
                    .measure(library)
                    .required("token")
                    .asDouble();
        }
        String threads = Integer.toString(Runtime.getRuntime().availableProcessors());
        String program = Objects.requireNonNull(llamaBench);
        List<String> command =
                List.of(program, "-m", gguf.toString(), "-p", "0", "-n", "4", "-r", "3", "-t", threads, "-o", "json");
        return 1 / Programs.json(command, Map.of()).requiredAt("/0/avg_ts").asDouble();
    }

    /** Runs one of the scripts, and returns the seconds that it reports. */
    private double script(Path folder, String name, Path model, Object argument) throws Exception {
        say("Running " + name + " " + argument);
        return Programs.python(python, folder, name, model, argument)
                .path("seconds")
                .asDouble();
    }
}
