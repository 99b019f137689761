package io.tiermem.examples.manual;

import static java.util.stream.Collectors.joining;

import java.io.IOException;
import java.util.List;
import java.util.stream.Stream;
import org.commonmark.node.FencedCodeBlock;

/** A Java block of the manual: either statements, or one JMH method. */
record Snippet(Page page, int line, String code) {
    private static final String IMPORTS = Stream.of(
                    "dev.langchain4j.model.chat.request",
                    "io.tiermem",
                    "io.tiermem.api",
                    "io.tiermem.arrow",
                    "io.tiermem.inference",
                    "io.tiermem.jlama",
                    "io.tiermem.jmh",
                    "io.tiermem.langchain4j",
                    "io.tiermem.llama",
                    "io.tiermem.micrometer",
                    "io.tiermem.models",
                    "io.tiermem.sim",
                    "java.lang.foreign",
                    "java.nio.file",
                    "java.time",
                    "java.util",
                    "org.apache.arrow.memory",
                    "org.apache.arrow.vector",
                    "org.example.consumer",
                    "org.openjdk.jmh.annotations")
            .map(name -> "import " + name + ".*;")
            .collect(joining());

    static List<Snippet> all() throws IOException {
        return Page.all().stream()
                .flatMap(page -> page.nodes(FencedCodeBlock.class)
                        .filter(block -> "java".equalsIgnoreCase(block.getInfo().split(" ", 2)[0]))
                        .map(block -> new Snippet(
                                page, block.getSourceSpans().getFirst().getLineIndex() + 1, block.getLiteral())))
                .toList();
    }

    boolean isBenchmark() {
        return code.startsWith("@Benchmark");
    }

    String className() {
        return page.toString().replaceAll("\\W", "_") + "_" + line;
    }

    /** Returns a subclass of {@link SnippetContext}. Its lines have the page's numbers, so errors point into the page. */
    String source() {
        return IMPORTS + "public class " + className() + " extends " + SnippetContext.class.getName() + " {"
                + (isBenchmark() ? "" : "public void run() throws Exception {")
                + "\n".repeat(line) + code + (isBenchmark() ? "}" : "}}");
    }

    @Override
    public String toString() {
        return page + ":" + line;
    }
}
