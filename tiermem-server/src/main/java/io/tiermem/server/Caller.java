package io.tiermem.server;

import io.tiermem.inference.Request;
import java.util.function.UnaryOperator;

/**
 * Whoever holds one API key. Its users have a cache each, but one turn in the queue together, since a client can make
 * up any number of them.
 *
 * @param name says nothing about the key
 */
record Caller(String name, UnaryOperator<String> tenantOfUser) {
    Request sign(Request request, String user) {
        return request.withGroup(name).withTenant(tenantOfUser.apply(user));
    }
}
