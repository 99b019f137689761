import org.jspecify.annotations.NullMarked;

/** Runs GGUF models on stock llama.cpp. Start at {@link io.tiermem.llama.LlamaModel}. */
@NullMarked
module io.tiermem.llama {
    requires transitive io.tiermem.inference;
    requires transitive io.tiermem.core;
    requires io.tiermem.chat;
    requires io.tiermem.models;
    requires org.slf4j;

    exports io.tiermem.llama;
    exports io.tiermem.llama.internal to
            io.tiermem.bench,
            io.tiermem.cli;
    exports io.tiermem.llama.internal.ffi to
            io.tiermem.bench,
            io.tiermem.cli;
    exports io.tiermem.llama.internal.generated to
            io.tiermem.bench,
            io.tiermem.cli;
    exports io.tiermem.llama.internal.weights to
            io.tiermem.bench,
            io.tiermem.cli;
}
