package org.example.consumer;

import dev.langchain4j.data.message.UserMessage;
import dev.langchain4j.model.chat.request.ChatRequestParameters;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import io.tiermem.TierMem;
import io.tiermem.api.Lease;
import io.tiermem.api.TieredMemory;
import io.tiermem.arrow.ArrowAllocators;
import io.tiermem.inference.Request;
import io.tiermem.jlama.JlamaModel;
import io.tiermem.jmh.Tiers;
import io.tiermem.langchain4j.TierMemChatModel;
import io.tiermem.micrometer.TierMemMetrics;
import io.tiermem.sim.EmulatedMachine;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;

/** Runs the README's code, and then each library that it leaves out. Arguments: a model, and an empty folder. */
public final class Main {
    private Main() {}

    public static void main(String[] args) throws Exception {
        Path model = Path.of(args[0]);
        try (var memory = TierMem.builder().dram("256MiB").build()) {
            new Readme(memory, model, Path.of(args[1])).check();
            jlama(memory, model);
            arrow(memory);
            valkey(memory);
            micrometer(memory);
            new Extensions(memory).sharesBlocksThrough(Files.createTempDirectory(Path.of(args[1]), "pool"));
            new Extensions(memory).keepsAReusedPromptThroughAFlood();
        }
        emulation();
        harness(args[1]);
        System.out.println("The consumer ran on the " + (TierMem.class.getModule().isNamed() ? "module" : "class") + " path");
    }

    static void require(boolean condition, String expected) {
        if (!condition) {
            throw new AssertionError("expected " + expected);
        }
    }

    private static void jlama(TieredMemory memory, Path folder) {
        try (var model = JlamaModel.load(memory, folder)) {
            int[] oneToken = {model.encode("Hi")[0]};
            require(model.generate(oneToken, 1, 0, 0, _ -> {}).length == 1, "a token from Jlama");
            var request = Request.tokens(oneToken).withMaxTokens(1);
            require(model.submit(request).await().tokens().length == 1, "a token through the inference API");
            var chat = TierMemChatModel.of(model)
                    .withDefaults(ChatRequestParameters.builder().maxOutputTokens(1).build());
            require(chat.chat(UserMessage.from("Hi")).tokenUsage().outputTokenCount() == 1, "a token through LangChain4j");
        }
    }

    private static void arrow(TieredMemory memory) {
        try (var allocator = memory.allocator("arrow");
                var root = ArrowAllocators.create(allocator);
                var buffer = root.buffer(Long.BYTES)) {
            buffer.setLong(0, 42);
            require(buffer.getLong(0) == 42, "Arrow to read what it wrote");
        }
    }

    /** A socket that never answers is enough to show that the pool is found, and that its client loads. */
    private static void valkey(TieredMemory memory) throws Exception {
        try (var server = new ServerSocket(0, 0, InetAddress.ofLiteral("127.0.0.1"));
                var _ = memory.kvCache(16, 4096)
                        .pool("valkey://127.0.0.1:" + server.getLocalPort())
                        .deadline(Duration.ofMillis(10))
                        .build()) {
            server.setSoTimeout(60_000);
            try (var client = server.accept()) {
                client.setSoTimeout(60_000);
                require(client.getInputStream().read() == '*', "a command from the Valkey client");
            }
        }
    }

    private static void micrometer(TieredMemory memory) {
        var registry = new SimpleMeterRegistry();
        TierMemMetrics.of(memory).bindTo(registry);
        require(registry.get("tiermem.tier.peak").tag("tier", "dram").gauge().value() > 0, "a peak in DRAM");
    }

    private static void harness(String folder) {
        var tiers = new Tiers();
        tiers.folder = folder;
        tiers.open();
        try {
            require(tiers.weights(4096).byteSize() == 4096, "weights from the JMH harness");
        } finally {
            tiers.close();
        }
    }

    private static void emulation() {
        EmulatedMachine machine = EmulatedMachine.builder().countOnly().build();
        try (var memory = TierMem.builder().backend(machine).dram("1GB").build();
                Lease _ = memory.lease(memory.map(machine.file(100_000_000)))) {
            require(machine.elapsed().isPositive(), "an emulated read to take time");
        }
    }
}
