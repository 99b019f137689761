package io.tiermem.examples.manual;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.PathMatcher;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.commonmark.node.Heading;
import org.commonmark.node.HtmlBlock;
import org.commonmark.node.Image;
import org.commonmark.node.Link;
import org.commonmark.renderer.text.TextContentRenderer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Checks the manual's relative links, and the pages that the code names. It never uses the network. */
class LinksTest {
    private static final Pattern HTML_LINK = Pattern.compile("(?:src|href)=\"([^\"]+)\"");
    private static final Pattern PAGE_NAME = Pattern.compile("(?<![\\w/])docs/[\\w-]+\\.md(#[\\w-]+)?");

    @ParameterizedTest
    @MethodSource("io.tiermem.examples.manual.Page#all")
    void relativeLinksResolve(Page page) throws IOException {
        List<String> broken = new ArrayList<>();
        for (String link : links(page)) {
            if (!URI.create(link).isAbsolute() && !resolves(page.file(), link)) {
                broken.add(link);
            }
        }
        assertThat(broken).as("broken links in %s", page).isEmpty();
    }

    @Test
    void theReadmeLinksEveryPage() throws IOException {
        List<Page> pages = Page.all();
        assertThat(links(pages.getFirst()))
                .containsAll(pages.stream().skip(1).map(Page::toString).toList());
    }

    @Test
    void commentsAndMessagesNamePagesThatExist() throws IOException {
        List<String> broken = new ArrayList<>();
        int named = 0;
        for (Path source : sources()) {
            for (var name = PAGE_NAME.matcher(Files.readString(source, ISO_8859_1)); name.find(); named++) {
                if (!resolves(Page.ROOT.resolve("README.md"), name.group())) {
                    broken.add(name.group() + " in " + source);
                }
            }
        }
        assertThat(named).isPositive();
        assertThat(broken).isEmpty();
    }

    private static List<String> links(Page page) {
        return Stream.of(
                        page.nodes(Link.class).map(Link::getDestination),
                        page.nodes(Image.class).map(Image::getDestination),
                        page.nodes(HtmlBlock.class)
                                .flatMap(html ->
                                        HTML_LINK.matcher(html.getLiteral()).results())
                                .map(link -> link.group(1)))
                .flatMap(links -> links)
                .toList();
    }

    private static boolean resolves(Path from, String link) throws IOException {
        URI uri = URI.create(link);
        Path target = uri.getPath().isEmpty() ? from : from.resolveSibling(uri.getPath());
        if (!Files.exists(target)) {
            return false;
        }
        return uri.getFragment() == null
                || !Page.isMarkdown(target)
                || Page.read(target).nodes(Heading.class).map(LinksTest::anchor).anyMatch(uri.getFragment()::equals);
    }

    /** Names a heading as GitHub does. */
    private static String anchor(Heading heading) {
        String text = TextContentRenderer.builder().build().render(heading).strip();
        return text.toLowerCase(Locale.ROOT).replaceAll("[^\\w -]", "").replace(' ', '-');
    }

    /** Returns the files of every module's sources, and the scripts. */
    private static List<Path> sources() throws IOException {
        PathMatcher source = Page.ROOT
                .getFileSystem()
                .getPathMatcher("glob:{*/src/**.java,integrations/*/src/**.java,scripts/*,guest/*,tiermem,verify}");
        try (Stream<Path> files = Files.walk(Page.ROOT)) {
            return files.filter(file -> source.matches(Page.ROOT.relativize(file)) && Files.isRegularFile(file))
                    .toList();
        }
    }
}
