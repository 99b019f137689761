package io.tiermem.inference.internal;

import java.util.List;

/** An answer's text as it grows. It holds back what may be the start of a stop string, and ends at a whole one. */
final class AnswerText {
    private final List<String> stops;
    private final StringBuilder text = new StringBuilder();

    /** The characters before this are final. */
    private int released;

    private boolean stopped;

    AnswerText(List<String> stops) {
        this.stops = stops;
    }

    /** Adds some whole characters, and returns the text that has become final. */
    String add(String characters) {
        if (stopped) {
            return "";
        }
        text.append(characters);
        int stopAt = stops.stream()
                .mapToInt(stop -> text.indexOf(stop, released))
                .filter(index -> index >= 0)
                .min()
                .orElse(-1);
        if (stopAt >= 0) {
            stopped = true;
            text.setLength(stopAt);
            return finish();
        }
        int end = released;
        while (end < text.length() && !mayStartStop(text.substring(end))) {
            end = text.offsetByCodePoints(end, 1);
        }
        return release(end);
    }

    private boolean mayStartStop(String rest) {
        return stops.stream().anyMatch(stop -> stop.startsWith(rest));
    }

    /** Returns the text that was held back. */
    String finish() {
        return release(text.length());
    }

    private String release(int end) {
        String piece = text.substring(released, end);
        released = end;
        return piece;
    }

    boolean stopped() {
        return stopped;
    }
}
