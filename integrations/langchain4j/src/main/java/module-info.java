import org.jspecify.annotations.NullMarked;

/** LangChain4j's chat models on either engine. Start at {@link io.tiermem.langchain4j.TierMemChatModel}. */
@NullMarked
@SuppressWarnings({"requires-automatic", "requires-transitive-automatic"}) // LangChain4j has no module descriptor.
module io.tiermem.langchain4j {
    requires transitive io.tiermem.inference;
    requires transitive langchain4j.core;

    exports io.tiermem.langchain4j;
}
