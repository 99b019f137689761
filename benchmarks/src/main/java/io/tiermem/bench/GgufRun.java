package io.tiermem.bench;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.tiermem.TierMem;
import io.tiermem.api.TieredMemory;
import io.tiermem.cli.LlamaLocator;
import io.tiermem.cli.env.Environment;
import io.tiermem.llama.internal.GgufModel;
import io.tiermem.llama.internal.Sequence;
import io.tiermem.llama.internal.ffi.Libllama;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * One side's run of a GGUF model, in a JVM of its own: loading, a prompt, and an answer whose tokens are given.
 *
 * @param budget tiermem's, in bytes
 * @param warmUp how many of the answer's tokens are not timed
 * @param firstAnswer if it is not empty, the prompt runs once before with this answer, which is timed as "first_"
 */
@SuppressWarnings("ArrayRecordComponent") // It is never compared.
record GgufRun(Side side, long budget, Path file, int[] prompt, int[] answer, int warmUp, int[] firstAnswer) {
    enum Side {
        TIERMEM,
        MMAP,
        /** Stock llama.cpp, which afterwards decodes on while fio reads. */
        MMAP_AND_FIO,
        ADVISE,
        REPACKED
    }

    /** Enough to outlast fio's reads. */
    private static final int MOST_TOKENS_BESIDE_FIO = 8192;

    static Libllama tunedLibrary() throws IOException {
        Libllama library = new LlamaLocator(new Environment(System.getenv()), Bench::say).fetch();
        if (library.slow()) {
            throw new IOException(library.name() + " has no vector instructions and is no fair peer; run"
                    + " scripts/install-llama.sh --tuned, and set " + Libllama.VARIABLE
                    + " to the path that it prints");
        }
        return library;
    }

    /** Runs it, from a cold page cache. */
    JsonNode measure(Libllama library) throws IOException, InterruptedException {
        Kernel.uncache(file);
        JsonNode result = Programs.java(GgufRun.class, library.name(), Report.JSON.writeValueAsString(this));
        Bench.say("%-8s load %5.1f s, prompt %5.1f s, %6.1f ms a token"
                .formatted(
                        side.name().toLowerCase(Locale.ROOT),
                        result.path("load").asDouble(),
                        result.path("prompt").asDouble(),
                        1e3 * result.path("token").asDouble()));
        return result;
    }

    public static void main(String[] args) throws Exception {
        Libllama library = args[0].contains("/")
                ? Libllama.open(Path.of(args[0]))
                : Libllama.ofSystem().orElseThrow();
        System.out.println(Report.JSON.readValue(args[1], GgufRun.class).run(library));
    }

    private ObjectNode run(Libllama library) throws Exception {
        ObjectNode result = Report.JSON.createObjectNode();
        long readAtStart = Kernel.bytesRead();
        long start = System.nanoTime();
        try (TieredMemory memory = TierMem.builder()
                        .dram(Math.max(budget, TieredMemory.PAGE_SIZE))
                        .build();
                GgufModel model = side == Side.TIERMEM
                        ? GgufModel.load(library, memory, file)
                        : GgufModel.loadStock(library, memory, file, side == Side.REPACKED)) {
            AdviseHook advice = side == Side.ADVISE ? new AdviseHook(model.tensors()) : null;
            for (int[] tokens : firstAnswer.length == 0 ? List.of(answer) : List.of(firstAnswer, answer)) {
                try (Sequence sequence = model.open(prompt.length + answer.length, advice)) {
                    boolean first = !result.has("load");
                    if (first) {
                        result.put("load", secondsSince(start)).put("load_read", Kernel.bytesRead() - readAtStart);
                    }
                    converse(sequence, tokens, memory, advice, result);
                    if (first) {
                        result.put("first_prompt", result.get("prompt").asDouble())
                                .put("first_token", result.get("token").asDouble());
                    }
                    result.put("anonymous", Kernel.memory("RssAnon"))
                            .put("resident", Kernel.memory("RssShmem") + Kernel.cachedBytes(file));
                }
            }
            if (side == Side.MMAP_AND_FIO) {
                decodeBesideFio(model, result);
            }
        }
        return result;
    }

    private void decodeBesideFio(GgufModel model, ObjectNode result) throws Exception {
        var tokens = IntStream.iterate(0, i -> (i + 1) % answer.length)
                .map(i -> answer[i])
                .iterator();
        try (Sequence sequence = model.open(MOST_TOKENS_BESIDE_FIO, null)) {
            Fio.Beside both = Fio.beside(List.of(file), () -> {
                sequence.feed(tokens.nextInt());
                var _ = sequence.logits();
            });
            result.put("fio_beside", both.bytesPerSecond()).put("beside_fio", both.seconds());
        }
    }

    private void converse(
            Sequence sequence, int[] tokens, TieredMemory memory, @Nullable AdviseHook advice, ObjectNode result)
            throws IOException {
        long start = System.nanoTime();
        sequence.feed(prompt);
        long logits = Arrays.hashCode(sequence.logits());
        result.put("prompt", secondsSince(start));
        if (advice != null) {
            var _ = advice.takeRoutingHash();
        }
        long read = 0;
        Duration stalled = Duration.ZERO;
        for (int i = 0; i < tokens.length; i++) {
            if (i == warmUp) {
                read = Kernel.bytesRead();
                stalled = memory.stats().stalled();
                start = System.nanoTime();
            }
            sequence.feed(tokens[i]);
            logits = 31 * logits + Arrays.hashCode(sequence.logits());
        }
        int timed = tokens.length - warmUp;
        result.put("token", secondsSince(start) / timed)
                .put("read", (Kernel.bytesRead() - read) / timed)
                .put("stalled", memory.stats().stalled().minus(stalled).toNanos() / 1e9 / timed)
                .put("logits", logits)
                .put("routing", advice == null ? 0 : advice.takeRoutingHash());
    }

    private static double secondsSince(long start) {
        return (System.nanoTime() - start) / 1e9;
    }
}
