package io.tiermem.examples.manual;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.commonmark.node.Node;
import org.commonmark.parser.IncludeSourceSpans;
import org.commonmark.parser.Parser;

/** A parsed page of the manual. */
record Page(Path file, Node document) {
    static final Path ROOT = Path.of("..").toAbsolutePath().normalize();

    private static final Parser PARSER =
            Parser.builder().includeSourceSpans(IncludeSourceSpans.BLOCKS).build();

    /** Returns the README and every page under docs. */
    static List<Page> all() throws IOException {
        List<Page> pages = new ArrayList<>(List.of(read(ROOT.resolve("README.md"))));
        try (Stream<Path> files = Files.walk(ROOT.resolve("docs"))) {
            for (Path file : files.filter(Page::isMarkdown).sorted().toList()) {
                pages.add(read(file));
            }
        }
        return pages;
    }

    static Page read(Path file) throws IOException {
        return new Page(file, PARSER.parse(Files.readString(file)));
    }

    static boolean isMarkdown(Path file) {
        return file.toString().endsWith(".md");
    }

    /** Returns the nodes of one kind, at any depth and in the page's order. */
    <T extends Node> Stream<T> nodes(Class<T> kind) {
        return subtree(document).filter(kind::isInstance).map(kind::cast);
    }

    private static Stream<Node> subtree(Node node) {
        Stream<Node> children = Stream.iterate(node.getFirstChild(), child -> child != null, Node::getNext);
        return Stream.concat(Stream.of(node), children.flatMap(Page::subtree));
    }

    @Override
    public String toString() {
        return ROOT.relativize(file).toString();
    }
}
