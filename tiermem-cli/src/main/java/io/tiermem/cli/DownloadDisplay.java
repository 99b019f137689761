package io.tiermem.cli;

import io.tiermem.api.Sizes;
import io.tiermem.cli.hub.Progress;
import java.time.Duration;
import me.tongfei.progressbar.DelegatingProgressBarConsumer;
import me.tongfei.progressbar.ProgressBar;
import me.tongfei.progressbar.ProgressBarBuilder;
import me.tongfei.progressbar.ProgressBarStyle;

/** Shows each large download as a bar: redrawn in place on a terminal, and a line every few seconds in a log. */
final class DownloadDisplay implements Progress.Factory {
    private static final long MIB = 1 << 20;
    private static final int MAX_COLUMNS = 120;
    private static final int MAX_NAME = 32;

    private final Terminal terminal;
    private String drawn = "";

    DownloadDisplay(Terminal terminal) {
        this.terminal = terminal;
    }

    @Override
    public synchronized void note(String sentence) {
        endBar();
        terminal.err().println(Terminal.printable(sentence));
    }

    @Override
    public Progress start(String file, long present, long size) {
        if (size < 4 * MIB) {
            terminal.err().println("Downloading " + file + " (" + Sizes.format(size) + ")");
            return Progress.NONE;
        }
        int width = terminal.interactive() ? Math.min(terminal.columns() - 1, MAX_COLUMNS) : MAX_COLUMNS;
        ProgressBar bar = new ProgressBarBuilder()
                .setTaskName("Downloading " + ending(file))
                .setInitialMax(size)
                .startsFrom(present, Duration.ZERO)
                .setUnit(" MiB", MIB)
                .setStyle(ProgressBarStyle.ASCII)
                .setUpdateIntervalMillis(terminal.interactive() ? 200 : 5000)
                .setConsumer(new DelegatingProgressBarConsumer(this::draw, width))
                .build();
        return new Progress() {
            @Override
            public void reached(long bytes) {
                bar.stepTo(bytes);
            }

            @Override
            public void close() {
                bar.close();
                endBar();
            }
        };
    }

    /** A long name would leave the bar no room. Its end tells the quantization and the shard. */
    private static String ending(String file) {
        return file.length() <= MAX_NAME ? file : "..." + file.substring(file.length() - MAX_NAME + 3);
    }

    /** On a terminal the cursor stays behind the bar, and whatever follows needs a line of its own. */
    private synchronized void endBar() {
        if (terminal.interactive() && !drawn.isEmpty()) {
            terminal.err().println();
            drawn = "";
        }
    }

    private synchronized void draw(String bar) {
        if (!bar.equals(drawn)) {
            drawn = bar;
            terminal.err().print(terminal.interactive() ? "\r" + bar : bar.stripTrailing() + "\n");
            terminal.err().flush();
        }
    }
}
