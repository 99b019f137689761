import org.jspecify.annotations.NullMarked;

/** OpenAI's HTTP API over a language model, for {@code tiermem serve}. It is not public API. */
@NullMarked
module io.tiermem.server {
    requires transitive io.tiermem.inference;
    requires com.fasterxml.jackson.databind;
    requires io.netty.buffer;
    requires io.netty.codec;
    requires io.netty.codec.http;
    requires io.netty.common;
    requires io.netty.transport;
    requires io.tiermem.micrometer;
    requires micrometer.registry.prometheus;
    requires org.slf4j;

    exports io.tiermem.server to
            io.tiermem.bench,
            io.tiermem.cli,
            io.tiermem.examples;
}
