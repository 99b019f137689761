package io.tiermem.examples.manual;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.langchain4j.model.chat.response.ChatResponse;
import dev.langchain4j.model.chat.response.StreamingChatResponseHandler;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import io.tiermem.TierMem;
import io.tiermem.api.Allocator;
import io.tiermem.api.KvCache;
import io.tiermem.api.KvIdentity;
import io.tiermem.api.Lease;
import io.tiermem.api.SliceCache;
import io.tiermem.api.TieredMemory;
import io.tiermem.arrow.ArrowAllocators;
import io.tiermem.inference.LanguageModel;
import io.tiermem.jlama.JlamaModel;
import io.tiermem.models.ModelFiles;
import io.tiermem.sim.EmulatedMachine;
import io.tiermem.sim.Profile;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.apache.arrow.vector.IntVector;
import org.apache.arrow.vector.VectorSchemaRoot;

/** The names that the manual's Java blocks use without declaring them. A block that needs another adds it here. */
public class SnippetContext {
    public final Engine engine = new Engine();
    public final Handler handler = new Handler();
    public final MeterRegistry registry = new SimpleMeterRegistry();
    public final String customer = "ada";
    public final String question = "Why is the sky blue?";
    public final String weightsFingerprint = "manual";
    public final KvIdentity identity = KvIdentity.of(weightsFingerprint, "bytes");
    public final int[] prompt = IntStream.range(0, 37).toArray();
    public final int maxNewTokens = 8;
    public final int layer = 0;
    public final long blockBytes = 4096;
    public final long tensorBytes = 8 << 20;
    public final long more = 4 << 20;

    public Path modelDir;
    public Path ggufFile;
    public Path dir;
    public Path firstDrive;
    public Path secondDrive;
    public String uri;
    public TieredMemory memory;
    public ModelFiles weights;
    public KvCache cache;
    public SliceCache slices;
    public Allocator allocator;
    public VectorSchemaRoot table;
    public LanguageModel model;

    private final Deque<AutoCloseable> opened = new ArrayDeque<>();

    /** Sets the names up. A block that asks for a device gets an emulated machine; all others get real memory. */
    final void open(String code, Path safetensors, Path gguf, Path folder) throws IOException {
        modelDir = safetensors;
        ggufFile = gguf;
        dir = Files.createDirectory(folder.resolve("dir"));
        firstDrive = Files.createDirectory(folder.resolve("first"));
        secondDrive = Files.createDirectory(folder.resolve("second"));
        uri = "file:" + folder.resolve("pool") + "?size=1MiB";
        TierMem builder = TierMem.builder().dram("8GiB");
        if (code.contains("devices()")) {
            builder.backend(EmulatedMachine.builder().gpus(1, Profile.H100_HBM).build())
                    .hbm("64MiB");
        }
        memory = keep(builder.build());
        weights = keep(ModelFiles.open(memory, gguf));
        cache = keep(memory.kvCache(16, blockBytes).memory("64MiB").build());
        slices = keep(memory.sliceCache());
        allocator = keep(memory.allocator("manual"));
        var ids = new IntVector("ids", keep(ArrowAllocators.create(allocator)));
        ids.setSafe(0, 42);
        ids.setValueCount(1);
        table = keep(VectorSchemaRoot.of(ids));
        if (code.contains("(model)")) {
            model = keep(JlamaModel.load(memory, safetensors));
        }
        if (code.contains("handler")) {
            keep(handler.answer::get); // The block ends before its answer does.
        }
    }

    final void close() throws Exception {
        while (!opened.isEmpty()) {
            opened.pop().close();
        }
    }

    private <T extends AutoCloseable> T keep(T resource) {
        opened.push(resource);
        return resource;
    }

    /** Stands in for an engine. It touches the memory that it is given, as a real one would. */
    public static final class Engine {
        public void run(int step) {}

        public void run(MemorySegment bytes) {
            bytes.get(JAVA_BYTE, bytes.byteSize() - 1);
        }

        public void launch(long address) {
            assertThat(address).isNotZero();
        }

        public void synchronize() {}

        public IntStream route(int layer) {
            return IntStream.of(1, 3);
        }

        public void prefill(int[] prompt, int cached) {
            assertThat(cached).isBetween(0, prompt.length);
        }

        public void prefill(int[] prompt, int cached, Lease blocks) {
            for (int token = cached; token < prompt.length; token++) {
                save(token / 16, blocks.segment(token / 16));
            }
        }

        public void save(int index, MemorySegment block) {
            block.fill((byte) (index + 1));
        }

        public void load(int index, MemorySegment block) {
            assertThat(block.get(JAVA_BYTE, 0)).isEqualTo((byte) (index + 1));
        }

        public long bufferBytes() {
            return 8 << 20;
        }
    }

    /** Takes LangChain4j's streamed answer. */
    public static final class Handler implements StreamingChatResponseHandler {
        private final CompletableFuture<ChatResponse> answer = new CompletableFuture<>();

        @Override
        public void onPartialResponse(String text) {}

        @Override
        public void onCompleteResponse(ChatResponse response) {
            answer.complete(response);
        }

        @Override
        public void onError(Throwable error) {
            answer.completeExceptionally(error);
        }
    }
}
