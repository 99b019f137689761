import org.jspecify.annotations.NullMarked;

/** Runs Jlama models on tiermem. Start at {@link io.tiermem.jlama.JlamaModel}. */
@NullMarked
module io.tiermem.jlama {
    requires transitive io.tiermem.inference;
    requires transitive io.tiermem.api;
    requires transitive jlama.core;
    requires com.fasterxml.jackson.databind;
    requires com.google.common;
    requires io.tiermem.chat;
    requires io.tiermem.models;
    requires org.slf4j;
    // Jlama's own prompts need Jinjava, which needs the others, and an automatic module cannot say so.
    requires jinjava;
    requires com.fasterxml.jackson.dataformat.yaml;
    requires com.fasterxml.jackson.datatype.jdk8;
    requires org.apache.commons.lang3;

    exports io.tiermem.jlama;
    exports io.tiermem.jlama.internal to
            io.tiermem.cli,
            io.tiermem.bench;
}
