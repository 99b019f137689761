/**
 * Streams a loop of steps through a device without mapping calls.
 *
 * <p>Each stream has one discardable region on its device, the <em>stage</em>, whose pages are mapped once. The fixed
 * set lies at its start, and the window behind that. The stage is pinned only where a lease or a copy uses it, so
 * budgets, tenants and all waiting for memory are the page layer's. The runtime's lock guards all state here.
 */
package io.tiermem.core.stream;
