package io.tiermem.examples.manual;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.tiermem.jlama.internal.GeneratedModel;
import io.tiermem.jmh.Tiers;
import io.tiermem.llama.internal.generated.GeneratedGguf;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.spi.ToolProvider;
import java.util.stream.Stream;
import org.commonmark.node.FencedCodeBlock;
import org.commonmark.node.IndentedCodeBlock;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.openjdk.jmh.annotations.Benchmark;

/** Finds every Java block of the README and the docs, compiles it as it stands, and runs it on tiny models. */
@EnabledOnOs(OS.LINUX)
class SnippetsTest {
    private static final Path CONSUMER = Page.ROOT.resolve("consumer/src/main/java/org/example/consumer");
    private static final Pattern JMH_PARAMETER = Pattern.compile("-p (\\w+)=([^,\\s]+)");

    @TempDir
    static Path shared;

    private static URLClassLoader classes;
    private static Path safetensors;
    private static Path gguf;

    @BeforeAll
    static void compileAll() throws IOException {
        List<String> arguments = new ArrayList<>(List.of("-proc:none", "-d", shared.toString()));
        arguments.add(CONSUMER.resolve("DirectoryPool.java").toString());
        arguments.add(CONSUMER.resolve("ReusedLast.java").toString());
        for (Snippet snippet : Snippet.all()) {
            Path source = shared.resolve(snippet.className() + ".java");
            arguments.add(Files.writeString(source, snippet.source()).toString());
        }
        var errors = new StringWriter();
        var log = new PrintWriter(errors);
        int status = ToolProvider.findFirst("javac").orElseThrow().run(log, log, arguments.toArray(String[]::new));
        assertThat(status)
                .as("A block's undeclared names must be fields of SnippetContext.%n%s", errors)
                .isZero();
        classes = new URLClassLoader(new URL[] {shared.toUri().toURL()}, SnippetsTest.class.getClassLoader());
    }

    /** The short context ends the answers that a block does not limit. */
    @BeforeAll
    static void writeModels() throws IOException {
        safetensors = new GeneratedModel()
                .f32(true)
                .layers(1)
                .widths(128, 128)
                .heads(2, 1)
                .vocabulary(1024)
                .contextLength(160)
                .write(shared.resolve("model"));
        gguf = new GeneratedGguf(1, 256, 4, 2, 64, 256, 4, 2, 1024).describe().write(shared.resolve("moe.gguf"));
    }

    @AfterAll
    static void closeClasses() throws IOException {
        if (classes != null) {
            classes.close();
        }
    }

    @ParameterizedTest
    @MethodSource("io.tiermem.examples.manual.Snippet#all")
    void runs(Snippet snippet, @TempDir Path folder) throws Exception {
        assumeTrue(
                !snippet.code().contains("LlamaModel.load") || System.getenv("TIERMEM_LIBLLAMA") != null,
                "TIERMEM_LIBLLAMA is not set; see docs/cli.md#getting-libllama");
        Class<? extends SnippetContext> type =
                classes.loadClass(snippet.className()).asSubclass(SnippetContext.class);
        SnippetContext context = type.getConstructor().newInstance();
        try (AutoCloseable _ = context::close) {
            context.open(snippet.code(), safetensors, gguf, folder);
            if (snippet.isBenchmark()) {
                runBenchmark(snippet.page(), context);
            } else {
                type.getMethod("run").invoke(context);
            }
        } catch (InvocationTargetException e) {
            throw new AssertionError("The Java block at " + snippet + " threw " + e.getCause(), e.getCause());
        }
    }

    /** A block without a language might be Java, and would then escape this test. */
    @ParameterizedTest
    @MethodSource("io.tiermem.examples.manual.Page#all")
    void everyBlockNamesItsLanguage(Page page) {
        assertThat(page.nodes(FencedCodeBlock.class)
                        .filter(block -> block.getInfo().isBlank())
                        .map(FencedCodeBlock::getLiteral))
                .as("blocks without a language in %s", page)
                .isEmpty();
        assertThat(page.nodes(IndentedCodeBlock.class).map(IndentedCodeBlock::getLiteral))
                .as("blocks without a fence in %s", page)
                .isEmpty();
    }

    /** Runs a JMH method once, with the first value of each {@code -p} option that its page's commands give. */
    private static void runBenchmark(Page page, SnippetContext context) throws ReflectiveOperationException {
        Method benchmark = Stream.of(context.getClass().getMethods())
                .filter(method -> method.isAnnotationPresent(Benchmark.class))
                .findFirst()
                .orElseThrow();
        Tiers state = benchmark
                .getParameterTypes()[0]
                .asSubclass(Tiers.class)
                .getConstructor()
                .newInstance();
        state.folder = context.dir.toString();
        List<MatchResult> options = page.nodes(FencedCodeBlock.class)
                .flatMap(block -> JMH_PARAMETER.matcher(block.getLiteral()).results())
                .toList();
        for (MatchResult option : options) {
            state.getClass().getField(option.group(1)).set(state, option.group(2));
        }
        state.open();
        try {
            benchmark.invoke(context, state);
        } finally {
            state.close();
        }
    }
}
