/**
 * Caches read-only slices of mapped files in frames of their own size.
 *
 * <p>Frames are cut from slabs: regions whose pages the runtime may discard whenever no lease pins them. The page layer
 * so handles budgets, tenants and CXL, and does all waiting for memory. Each cache has one lock, which guards its
 * table, slabs and reads. It may be held while the runtime's lock is taken, and never the other way round. A device's
 * cache and the host's cache under it never hold their locks together.
 */
package io.tiermem.core.slice;
