package io.tiermem.cli;

import io.tiermem.api.Sizes;
import io.tiermem.api.TierMemException;
import io.tiermem.planner.trace.Replay.Eviction;
import java.time.Duration;
import java.util.Locale;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.TypeConversionException;

/** Checks the values of options as they are parsed, so that a mistake costs no download and no load. */
final class Values {
    private static final String DECIMAL = "(\\d{1,12}(\\.\\d{0,20})?|\\.\\d{1,20})";

    private Values() {}

    static final class Size implements ITypeConverter<Long> {
        @Override
        public Long convert(String text) {
            try {
                return Sizes.parse(text);
            } catch (TierMemException e) {
                throw new TypeConversionException(e.getMessage());
            }
        }
    }

    static final class Count implements ITypeConverter<Integer> {
        @Override
        public Integer convert(String text) {
            return Integer.valueOf(require(text, "0*[1-9]\\d{0,8}", "a whole number from 1 to 999999999"));
        }
    }

    static final class Node implements ITypeConverter<Integer> {
        @Override
        public Integer convert(String text) {
            return Integer.valueOf(require(text, "\\d{1,4}", "the number of a NUMA node, such as 2"));
        }
    }

    static final class Port implements ITypeConverter<Integer> {
        @Override
        public Integer convert(String text) {
            if (!text.matches("\\d{1,5}") || Integer.parseInt(text) > 65_535) {
                throw new TypeConversionException("'" + text + "' is not a port from 0 to 65535");
            }
            return Integer.valueOf(text);
        }
    }

    static final class Seconds implements ITypeConverter<Duration> {
        @Override
        public Duration convert(String text) {
            String seconds = require(text, "\\d{1,6}(\\.\\d{1,3})?s?", "a number of seconds, such as 30");
            return Duration.parse("PT" + seconds.replace("s", "") + "S");
        }
    }

    static final class Temperature implements ITypeConverter<Float> {
        @Override
        public Float convert(String text) {
            return Float.valueOf(require(text, "(\\d{1,9}\\.?\\d*|\\.\\d+)([eE]-\\d+)?", "0 or a number such as 0.7"));
        }
    }

    static final class Amount implements ITypeConverter<Double> {
        @Override
        public Double convert(String text) {
            return Double.valueOf(require(text, DECIMAL, "0 or a number such as 6.5"));
        }
    }

    static final class Positive implements ITypeConverter<Double> {
        @Override
        public Double convert(String text) {
            return Double.valueOf(require(text, "(?=.*[1-9])" + DECIMAL, "a number above 0, such as 2.5"));
        }
    }

    static final class Share implements ITypeConverter<Double> {
        @Override
        public Double convert(String text) {
            return Double.valueOf(require(text, "0|0?\\.\\d+|1(\\.0*)?", "a share from 0 to 1, such as 0.25"));
        }
    }

    static final class Baseline implements ITypeConverter<String> {
        @Override
        public String convert(String text) {
            return require(text, "mmap", "mmap, the only baseline");
        }
    }

    static final class Policy implements ITypeConverter<Eviction> {
        @Override
        public Eviction convert(String text) {
            return Eviction.valueOf(require(text, "(?i)default|lru|optimal", "default, lru or optimal")
                    .toUpperCase(Locale.ROOT));
        }
    }

    private static String require(String text, String pattern, String expected) {
        if (!text.matches(pattern)) {
            throw new TypeConversionException("'" + text + "' is not " + expected);
        }
        return text;
    }
}
