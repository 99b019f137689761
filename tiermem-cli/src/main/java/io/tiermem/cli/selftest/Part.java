package io.tiermem.cli.selftest;

import java.util.Locale;

/** The measurements of a GPU, in the order in which they run: the emulator's constants come first. */
enum Part {
    MAPPING(false),
    PINNING(false),
    COPIES(false),
    BATCHES(false),
    OVERLAP(false),
    PEER(false),
    DRIVE_READS(true),
    RING_READS(true),
    DIRECT_READS(true),
    MODEL_MEMCPY(false),
    MODEL_STREAM(true),
    MODEL_PLAN(true),
    EXPERTS_MEMCPY(false),
    EXPERTS_CACHE(true),
    MODEL_MANAGED(false),
    EXPERTS_MANAGED(false);

    final boolean readsFile;

    Part(boolean readsFile) {
        this.readsFile = readsFile;
    }

    boolean usesExperts() {
        return name().startsWith("EXPERTS");
    }

    /** Returns whether it makes passes over a {@link Schedule}. */
    boolean hasPasses() {
        return usesExperts() || name().startsWith("MODEL");
    }

    /** Returns the start of its figures' keys. */
    String key() {
        return name().toLowerCase(Locale.ROOT);
    }

    /** Returns the name of its check. */
    String title() {
        return "GPU " + Job.GPU + " " + key().replace('_', ' ');
    }
}
