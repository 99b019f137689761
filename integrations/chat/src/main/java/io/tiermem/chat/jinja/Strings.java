package io.tiermem.chat.jinja;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.function.IntPredicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Operations on text where Python and Java differ, or where the work must be paid for. */
final class Strings {
    private static final Pattern LINE_BREAK = Pattern.compile("\\R|[\\x1c-\\x1e]");

    private Strings() {}

    static boolean isSpace(int point) {
        return Character.isWhitespace(point) || Character.isSpaceChar(point) || point == 0x85;
    }

    static String strip(String text, IntPredicate unwanted, boolean left, boolean right) {
        int start = 0;
        int end = text.length();
        while (left && start < end && unwanted.test(text.codePointAt(start))) {
            start += Character.charCount(text.codePointAt(start));
        }
        while (right && start < end && unwanted.test(text.codePointBefore(end))) {
            end -= Character.charCount(text.codePointBefore(end));
        }
        return Authorship.substring(text, start, end);
    }

    static int find(String text, String part) {
        Budget.search(text, part);
        return text.indexOf(part);
    }

    static <T> String join(List<T> items, String separator, Function<? super T, String> printer) {
        var out = new Output();
        for (int i = 0; i < items.size(); i++) {
            out.append(i == 0 ? "" : separator);
            out.append(printer.apply(items.get(i)));
        }
        return out.finish();
    }

    /** Splits at a separator, at most a number of times unless that is negative. An empty one matches everywhere. */
    static List<String> split(String text, String separator, long limit) {
        Budget.search(text, separator);
        List<String> parts = new ArrayList<>();
        int start = 0;
        for (int at = text.indexOf(separator); at >= 0 && parts.size() != limit; ) {
            Budget.append(parts, Authorship.substring(text, start, at));
            start = at + separator.length();
            if (separator.isEmpty()) {
                at = at < text.length() ? text.offsetByCodePoints(at, 1) : -1;
            } else {
                at = text.indexOf(separator, start);
            }
        }
        parts.add(Authorship.substring(text, start, text.length()));
        return parts;
    }

    /** Splits at runs of white space, at most a number of times unless that is negative. */
    static List<String> words(String text, long limit) {
        List<String> words = new ArrayList<>();
        for (int start = 0, end; start < text.length(); start = end + 1) {
            end = start;
            if (!isSpace(text.charAt(start))) {
                while (end < text.length() && (words.size() == limit || !isSpace(text.charAt(end)))) {
                    end++;
                }
                Budget.append(words, Authorship.substring(text, start, end));
            }
        }
        return words;
    }

    static List<String> lines(String text, boolean keepEnds) {
        List<String> lines = new ArrayList<>();
        int start = 0;
        for (Matcher end = LINE_BREAK.matcher(text); end.find(); start = end.end()) {
            Budget.append(lines, Authorship.substring(text, start, keepEnds ? end.end() : end.start()));
        }
        if (start < text.length()) {
            lines.add(Authorship.substring(text, start, text.length()));
        }
        return lines;
    }

    /** Returns a string as it is, or as many spaces as a number says. */
    static String indentation(Object width) {
        return Values.string(width instanceof String ? width : Operators.apply(" ", "*", width));
    }
}
