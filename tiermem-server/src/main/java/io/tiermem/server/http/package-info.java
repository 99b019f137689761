/**
 * HTTP/1.1 on Netty. One thread reads and writes all connections, so it sees at once when a client leaves. Each whole
 * request gets a thread of its own, which may block.
 */
package io.tiermem.server.http;
