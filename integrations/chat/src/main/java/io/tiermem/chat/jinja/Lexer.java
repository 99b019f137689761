package io.tiermem.chat.jinja;

import io.tiermem.chat.jinja.Token.Kind;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Splits a template into tokens, and applies the rules for white space around tags. */
final class Lexer {
    private static final Pattern TAG = Pattern.compile("\\{([{%#])([-+]?)");
    private static final Pattern RAW = Pattern.compile("\\s*raw\\s*(-?)%}");
    private static final Pattern END_RAW = Pattern.compile("\\{%([-+]?)\\s*endraw\\s*([-+]?)%}");
    private static final Pattern END_COMMENT = Pattern.compile("([-+]?)#}");
    private static final Pattern END_STATEMENT = Pattern.compile("([-+]?)%}");
    private static final Pattern END_OUTPUT = Pattern.compile("(-?)}}");
    private static final Pattern NAME = Pattern.compile("[\\p{L}_][\\p{L}\\d_]*");
    private static final Pattern NUMBER =
            Pattern.compile("(?<!\\.)\\d[\\d_]*+(?:\\.\\d[\\d_]*+)?(?:[eE][-+]?\\d+)?|\\d+");
    private static final Pattern SYMBOL = Pattern.compile("//|\\*\\*|[=!<>]=|[-+/*%~\\[\\](){}<>=.:|,]");
    private static final Pattern CODE = Pattern.compile("[0-7]{1,3}|x\\p{XDigit}{2}|u\\p{XDigit}{4}|U00\\p{XDigit}{6}");

    private final List<Token> tokens = new ArrayList<>();
    private final String source;
    private final Matcher match;
    private int position;
    private int line = 1;

    private Lexer(String source) {
        this.source = source;
        match = TAG.matcher(source).useTransparentBounds(true);
    }

    static List<Token> split(String source) {
        String text = source.replace("\r\n", "\n").replace('\r', '\n');
        // A byte order mark is an editor's, and Jinja drops the last line break.
        var lexer = new Lexer(
                text.substring(text.startsWith("\uFEFF") ? 1 : 0, text.length() - (text.endsWith("\n") ? 1 : 0)));
        try {
            lexer.template();
        } catch (TemplateError e) {
            throw e.at(lexer.line);
        }
        return lexer.tokens;
    }

    private void template() {
        while (rest(TAG).find()) {
            String kind = match.group(1);
            textBeforeTag(match.group(2), !kind.equals("{"));
            if (kind.equals("{")) {
                code("{{", END_OUTPUT, "}}");
            } else if (kind.equals("#")) {
                comment();
            } else if (rest(RAW).lookingAt()) {
                raw();
            } else {
                code("{%", END_STATEMENT, "%}");
            }
        }
        add(Kind.TEXT, source.substring(position), source.length());
        add(Kind.END, "the end of the template", position);
    }

    private void comment() {
        if (!rest(END_COMMENT).find()) {
            throw new TemplateError("a comment is not closed");
        }
        skipAfterTag(match.group(1), true);
    }

    private void raw() {
        skipAfterTag(match.group(1), false);
        if (!rest(END_RAW).find()) {
            throw new TemplateError("'endraw' is missing");
        }
        textBeforeTag(match.group(1), true);
        skipAfterTag(match.group(2), true);
    }

    private void textBeforeTag(String sign, boolean block) {
        String text = source.substring(position, match.start());
        int kept = Strings.strip(text, Strings::isSpace, false, true).length();
        int lineStart = text.lastIndexOf('\n') + 1;
        boolean startsLine = lineStart > 0 || position == 0 || source.charAt(position - 1) == '\n';
        if (sign.equals("-")) {
            text = text.substring(0, kept);
        } else if (sign.isEmpty() && block && startsLine && kept <= lineStart) {
            text = text.substring(0, lineStart);
        }
        add(Kind.TEXT, text, match.end());
    }

    private void skipAfterTag(String sign, boolean block) {
        advance(match.end());
        if (sign.equals("-")) {
            skipSpace();
        } else if (sign.isEmpty() && block && source.startsWith("\n", position)) {
            advance(position + 1);
        }
    }

    private void code(String open, Pattern end, String close) {
        add(Kind.SYMBOL, open, position);
        int braces = 0;
        for (skipSpace(); braces > 0 || !rest(end).lookingAt(); skipSpace()) {
            if (position == source.length()) {
                throw new TemplateError("'" + close + "' is missing");
            }
            char first = source.charAt(position);
            braces += first == '{' ? 1 : first == '}' ? -1 : 0;
            if (first == '"' || first == '\'') {
                string(first);
            } else if (!word(NAME, Kind.NAME) && !word(NUMBER, Kind.NUMBER) && !word(SYMBOL, Kind.SYMBOL)) {
                throw new TemplateError("the character '" + first + "' is out of place");
            }
        }
        add(Kind.SYMBOL, close, position);
        skipAfterTag(match.group(1), open.equals("{%"));
    }

    private boolean word(Pattern pattern, Kind kind) {
        boolean found = rest(pattern).lookingAt();
        if (found) {
            add(kind, match.group(), match.end());
        }
        return found;
    }

    private void string(char quote) {
        var text = new StringBuilder();
        int at = position + 1;
        while (at < source.length()) {
            char next = source.charAt(at++);
            if (next == quote) {
                add(Kind.STRING, text.toString(), at);
                return;
            } else if (next == '\\' && at < source.length()) {
                at = escape(at, text);
            } else {
                text.append(next);
            }
        }
        throw new TemplateError("a string is not closed");
    }

    /** Appends what follows a backslash as Python reads it, and returns where the string goes on. */
    private int escape(int at, StringBuilder text) {
        char letter = source.charAt(at);
        int simple = "abfnrtv\\'\"".indexOf(letter);
        if (simple >= 0) {
            text.append("\007\b\f\n\r\t\013\\'\"".charAt(simple));
        } else if (match.usePattern(CODE).region(at, source.length()).lookingAt()) {
            int code = letter <= '7'
                    ? Integer.parseInt(match.group(), 8)
                    : Integer.parseInt(match.group().substring(1), 16);
            if (!Character.isValidCodePoint(code)) {
                throw new TemplateError("\\" + match.group() + " is no character");
            }
            text.appendCodePoint(code);
            return match.end();
        } else if (letter > 127 || "xuUN".indexOf(letter) >= 0) {
            throw TemplateError.unsupported("this use of \\" + letter);
        } else if (letter != '\n') {
            text.append('\\').append(letter);
        }
        return at + 1;
    }

    private Matcher rest(Pattern pattern) {
        return match.usePattern(pattern).region(position, source.length());
    }

    private void skipSpace() {
        while (position < source.length() && Strings.isSpace(source.charAt(position))) {
            advance(position + 1);
        }
    }

    private void add(Kind kind, String text, int end) {
        if (kind != Kind.TEXT || !text.isEmpty()) {
            tokens.add(new Token(kind, text, line));
        }
        advance(end);
    }

    private void advance(int end) {
        while (position < end) {
            line += source.charAt(position++) == '\n' ? 1 : 0;
        }
    }
}
