package io.tiermem.trace;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.MappingIterator;
import com.fasterxml.jackson.dataformat.csv.CsvMapper;
import com.fasterxml.jackson.dataformat.csv.CsvParser;
import com.fasterxml.jackson.dataformat.csv.CsvSchema;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.trace.Routing.Choice;
import io.tiermem.trace.Routing.Expert;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.Reader;
import java.math.BigDecimal;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;

/** Reads a routing trace: a CSV file with one row for each use of an expert. */
public final class RoutingFile {
    private static final List<String> COLUMNS = List.of("token", "layer", "expert", "bytes");
    private static final String HEADER = String.join(",", COLUMNS);
    private static final int MOST_LINES_BEFORE_HEADER = 100;
    private static final int LONGEST_LINE = 1_000_000;
    private static final long LARGEST_EXPERT = 1L << 40;

    /** Digits in groups of three, as a spreadsheet formats them. One group after a point could be a fraction. */
    private static final Pattern GROUPED =
            Pattern.compile("[1-9]\\d{0,2}(?:([,' \u00a0\u202f])\\d{3}(?:\\1\\d{3})*|(?:\\.\\d{3}){2,})");

    private static final Pattern WHOLE = Pattern.compile("\\+?\\d{1,18}(?:[.,]0{1,2}|\\.0{4,})?");

    private static final Pattern SCIENTIFIC = Pattern.compile("\\d(?:\\.\\d{1,30})?[eE]\\+?\\d{1,2}");

    /** A spreadsheet's errors, such as #DIV/0! and #N/A, also start with #, but they stand for a lost number. */
    private static final Pattern COMMENT = Pattern.compile("#(?!N/A$|[A-Z/0]+[!?]$)");

    private final Path path;
    private final List<Choice> choices = new ArrayList<>();
    private final Map<List<Integer>, Expert> experts = new HashMap<>();
    private final Set<List<Long>> tokenLayers = new HashSet<>();
    private List<String> header = List.of();
    private char separator = ',';
    private long lastToken = -1;
    private long headerLine;
    private long line;

    private RoutingFile(Path path) {
        this.path = path;
    }

    /**
     * Returns the routing in a plain or gzipped file.
     *
     * @throws TierMemException if the file is unreadable, has a bad row or a line of over 1,000,000 characters, or has no row
     */
    public static Routing read(Path path) {
        return TraceText.read(path, LONGEST_LINE, new RoutingFile(path)::routing);
    }

    private Routing routing(BufferedReader lines) throws IOException {
        findHeader(lines);
        try (MappingIterator<List<String>> rows = rows(lines, separator)) {
            while (rows.hasNextValue()) {
                line = headerLine + rows.getCurrentLocation().getLineNr();
                add(rows.nextValue());
            }
        } catch (JsonProcessingException e) {
            // Jackson wraps the refusal of a long line.
            throw e.getCause() instanceof TierMemException refusal
                    ? refusal
                    : bad("it is not valid CSV; check its quotes");
        }
        if (choices.isEmpty()) {
            throw bad("no rows follow the header; give one for each use of an expert");
        }
        return new Routing(List.copyOf(choices));
    }

    private static MappingIterator<List<String>> rows(Reader text, char separator) throws IOException {
        return new CsvMapper()
                .readerForListOf(String.class)
                .with(CsvParser.Feature.WRAP_AS_ARRAY)
                .with(CsvParser.Feature.TRIM_SPACES)
                .with(CsvSchema.emptySchema().withColumnSeparator(separator))
                .readValues(text);
    }

    /** Skips any titles. The header tells the separator and the order of the columns. */
    private void findHeader(BufferedReader lines) throws IOException {
        for (String text; headerLine < MOST_LINES_BEFORE_HEADER && (text = lines.readLine()) != null; ) {
            headerLine++;
            for (char candidate : ",;\t|".toCharArray()) {
                List<String> names = names(List.of(text.split(Pattern.quote(String.valueOf(candidate)), -1)));
                if (names.containsAll(COLUMNS)) {
                    header = names;
                    separator = candidate;
                    line = headerLine;
                    if (COLUMNS.stream().anyMatch(name -> names.indexOf(name) != names.lastIndexOf(name))) {
                        throw bad("the header names a column twice; keep one of each");
                    }
                    return;
                }
            }
        }
        throw new TierMemException(
                Reason.BAD_INPUT,
                path + " has no header with the columns " + HEADER + "; add that line, and save the file as UTF-8 CSV");
    }

    private static List<String> names(List<String> cells) {
        return cells.stream()
                .map(cell -> cell.replaceAll("[#\"\uFEFF\u00a0]", "").strip().toLowerCase(Locale.ROOT))
                .toList();
    }

    private void add(List<String> cells) {
        if (cells.stream().allMatch(String::isBlank)
                || COMMENT.matcher(cells.getFirst()).lookingAt()) {
            return;
        } else if (cells.size() == header.size()
                && !isNumber(cells.get(header.indexOf("token")))
                && names(cells).equals(header)) {
            return; // Files that were joined repeat the header.
        } else if (cells.stream().skip(header.size()).anyMatch(cell -> !cell.isBlank())) {
            throw bad("it has more cells than the header; write numbers without separators");
        }
        long token = number(cells, "token", Long.MAX_VALUE);
        int layer = (int) number(cells, "layer", Integer.MAX_VALUE);
        var used = new Expert(
                layer, (int) number(cells, "expert", Integer.MAX_VALUE), number(cells, "bytes", LARGEST_EXPERT));
        Expert expert = experts.computeIfAbsent(List.of(layer, used.number()), _ -> used);
        if (expert.byteSize() != used.byteSize()) {
            throw bad("this expert had " + expert.byteSize() + " bytes earlier and has " + used.byteSize()
                    + " here; give each expert one size");
        }
        List<Expert> together = choice(token, layer).experts();
        if (!together.contains(expert)) {
            together.add(expert);
        }
    }

    private Choice choice(long token, int layer) {
        if (token == lastToken && choices.getLast().layer() == layer) {
            return choices.getLast();
        }
        // A token that starts again from zero begins another answer.
        if (token == 0 && lastToken > 0 && layer == choices.getFirst().layer()) {
            tokenLayers.clear();
        } else if (token < lastToken) {
            throw bad("token " + token + " follows token " + lastToken + "; sort the rows by token, then by layer");
        }
        if (!tokenLayers.add(List.of(token, (long) layer))) {
            throw bad("the rows of this token and layer are not together; sort the rows by token, then by layer");
        }
        int count = choices.isEmpty() ? 0 : choices.getLast().token() + (token == lastToken ? 0 : 1);
        lastToken = token;
        choices.add(new Choice(count, layer, new ArrayList<>()));
        return choices.getLast();
    }

    private static boolean isNumber(String cell) {
        return WHOLE.matcher(cell).matches();
    }

    /** NumPy writes every digit before the exponent. A spreadsheet's 3.06E+06 has lost some, and stays as it is. */
    private static String withoutExponent(String cell) {
        if (!SCIENTIFIC.matcher(cell).matches()) {
            return cell;
        }
        var value = new BigDecimal(cell);
        return value.scale() < 0 ? cell : value.stripTrailingZeros().toPlainString();
    }

    private long number(List<String> cells, String column, long most) {
        int index = header.indexOf(column);
        String cell = index < cells.size() ? cells.get(index).strip() : "";
        String digits = GROUPED.matcher(cell).matches() ? cell.replaceAll("\\D", "") : withoutExponent(cell);
        if (isNumber(digits)) {
            long value = new BigDecimal(digits.replace(',', '.')).longValue();
            if (value <= most) {
                return value;
            }
        }
        String shown = cell.length() > 40 ? cell.substring(0, 40) + "..." : cell;
        throw bad(column + " is '" + shown + "'; write a whole number from 0 to " + most + ", in plain digits");
    }

    private TierMemException bad(String problem) {
        return new TierMemException(Reason.BAD_INPUT, path + ", line " + line + ": " + problem);
    }
}
