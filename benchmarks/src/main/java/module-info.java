import org.jspecify.annotations.NullMarked;

/** Benchmarks against peers, behind {@code ./tiermem bench}. */
@NullMarked
module io.tiermem.bench {
    requires com.fasterxml.jackson.databind;
    requires ehcache;
    requires info.picocli;
    requires io.netty.buffer;
    requires io.netty.common;
    requires io.netty.handler;
    requires io.netty.transport;
    requires io.tiermem.arrow;
    requires io.tiermem.cli;
    requires io.tiermem.core;
    requires io.tiermem.jlama;
    requires io.tiermem.llama;
    requires io.tiermem.planner;
    requires io.tiermem.shim;
    requires io.tiermem.sim;
    requires io.tiermem.trace;
    requires io.tiermem.valkey.servers;
    requires java.net.http;
    requires jmh.core;
    requires lettuce.core;
    requires org.apache.arrow.vector;
    requires rocksdbjni;

    uses io.tiermem.api.extension.Pool.Provider;

    opens io.tiermem.bench to
            com.fasterxml.jackson.databind,
            info.picocli;
}
