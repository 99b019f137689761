package io.tiermem.bench;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.math.BigDecimal;
import java.math.MathContext;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.StringJoiner;

/** The figures of one run, some with targets. A figure that could not be measured is NaN, and null in JSON. */
final class Report {
    static final ObjectMapper JSON = new ObjectMapper();

    private final ObjectNode figures = JSON.createObjectNode();
    private final Map<String, String> verdicts = new HashMap<>();

    void put(String key, double value) {
        if (Double.isFinite(value)) {
            figures.put(key, new BigDecimal(value, new MathContext(4)).doubleValue());
        } else {
            figures.putNull(key);
        }
    }

    void put(String key, long value) {
        figures.put(key, value);
    }

    void put(String key, boolean value) {
        figures.put(key, value);
    }

    void put(String key, String value) {
        figures.put(key, value);
    }

    void atLeast(String key, double value, double target) {
        put(key, value);
        verdicts.put(key, "target >= " + target + (value >= target ? "" : "  MISSED"));
    }

    void atMost(String key, double value, double target) {
        put(key, value);
        verdicts.put(key, "target <= " + target + (value <= target ? "" : "  MISSED"));
    }

    void none(String key, long count) {
        put(key, count);
        verdicts.put(key, "target 0" + (count == 0 ? "" : "  MISSED"));
    }

    String json() {
        return figures.toString();
    }

    String table() {
        var table = new StringJoiner("\n");
        for (var figure : figures.properties()) {
            table.add("%-46s %14s  %s"
                    .formatted(figure.getKey(), figure.getValue().asText(), verdicts.getOrDefault(figure.getKey(), ""))
                    .stripTrailing());
        }
        return table.toString();
    }

    static double median(double... values) {
        double[] sorted = Arrays.stream(values).sorted().toArray();
        return (sorted[sorted.length / 2] + sorted[(sorted.length - 1) / 2]) / 2;
    }
}
