/** Keeps KV blocks beyond the cache's memory: in its folder, and in its pool. */
package io.tiermem.core.kv.store;
