package io.tiermem.cli.hub;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** Keeps what a user would read, and the seconds of each wait instead of waiting. */
final class RecordingDisplay implements Progress.Factory {
    final List<String> notes = new ArrayList<>();
    final List<Long> waits = new ArrayList<>();

    @Override
    public Progress start(String file, long present, long size) {
        return Progress.NONE;
    }

    @Override
    public void note(String sentence) {
        notes.add(sentence);
    }

    @Override
    public void sleep(Duration time) {
        waits.add(time.toSeconds());
    }
}
