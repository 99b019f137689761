import org.jspecify.annotations.NullMarked;

/** A pool of KV blocks on Valkey or Redis. It has no API: a cache finds it by a URI such as {@code valkey://host}. */
@NullMarked
module io.tiermem.valkey {
    requires io.netty.buffer;
    requires io.netty.codec;
    requires io.netty.common;
    requires io.netty.handler;
    requires io.netty.resolver;
    requires io.netty.resolver.dns;
    requires io.netty.transport;
    requires io.tiermem.api;
    requires lettuce.core;
    requires org.slf4j;

    provides io.tiermem.api.extension.Pool.Provider with
            io.tiermem.valkey.ValkeyProvider;
}
