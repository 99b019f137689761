package io.tiermem.api.spi;

import java.util.Objects;
import java.util.stream.Stream;

/** What to advise when a file or a socket fails because of a limit on the process, which no other path would cure. */
public final class Remedies {
    /** For a process that has run out of file descriptors. */
    public static final String OPEN_FILES = "raise ulimit -n, or close some files";

    /** For a host that has run out of file descriptors. */
    public static final String OPEN_FILES_ON_HOST = "raise fs.file-max, or close some files on this host";

    /** For a file that may not grow. */
    public static final String FILE_SIZE = "raise ulimit -f, or use a file system that allows larger files";

    private static final int DEEPEST_CAUSE = 16;

    private Remedies() {}

    /**
     * Returns the remedy for the limit behind a failure, or {@code otherwise} if no limit is. Java gives no error
     * number, so this goes by the C library's English words for it.
     */
    public static String of(Throwable failure, String otherwise) {
        String words = Stream.iterate(failure, Objects::nonNull, Throwable::getCause)
                .limit(DEEPEST_CAUSE)
                .map(Throwable::getMessage)
                .toList()
                .toString();
        if (words.contains("Too many open files")) {
            return words.contains("Too many open files in system") ? OPEN_FILES_ON_HOST : OPEN_FILES;
        }
        return words.contains("File too large") ? FILE_SIZE : otherwise;
    }
}
