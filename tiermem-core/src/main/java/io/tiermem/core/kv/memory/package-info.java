/** Keeps a KV cache's books in memory: its frames, the blocks in them or on their way, and their times of use. */
package io.tiermem.core.kv.memory;
