import org.jspecify.annotations.NullMarked;

/** Turns conversations into prompts and tokens into text, for the engines' integrations. It is not public API. */
@NullMarked
module io.tiermem.chat {
    requires io.tiermem.api;

    exports io.tiermem.chat to
            io.tiermem.bench,
            io.tiermem.cli,
            io.tiermem.inference,
            io.tiermem.jlama,
            io.tiermem.llama;
}
