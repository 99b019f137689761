import org.jspecify.annotations.NullMarked;

/** One API for generating text on either engine. Start at {@link io.tiermem.inference.LanguageModel}. */
@NullMarked
module io.tiermem.inference {
    requires transitive io.tiermem.api;
    requires io.tiermem.chat;
    requires org.slf4j;

    exports io.tiermem.inference;
    exports io.tiermem.inference.internal to
            io.tiermem.bench,
            io.tiermem.cli,
            io.tiermem.jlama,
            io.tiermem.llama;
}
