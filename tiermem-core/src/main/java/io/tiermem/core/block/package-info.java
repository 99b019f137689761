/**
 * What the KV cache and the slice caches share: a table of cached blocks, the references that keep a block's memory
 * from being reused, and the loads that fill it. Each cache's own lock guards its table.
 */
package io.tiermem.core.block;
