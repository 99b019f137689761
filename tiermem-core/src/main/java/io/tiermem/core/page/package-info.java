/**
 * Owns the pages: where each one is, who may touch it, and how it moves between tiers and sides.
 *
 * <p>A lease on resident pages takes no lock; it pins each page's {@link LeaseWord}. The runtime's lock guards all
 * other state. Only {@link Residency} changes where a page stands, and each side's {@link Pager} decides what should
 * move.
 */
package io.tiermem.core.page;
