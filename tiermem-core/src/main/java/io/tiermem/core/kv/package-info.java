/**
 * The KV cache as its user sees it: sequences, the search for their prefixes, and their wait for room.
 *
 * <p>One lock guards all of a cache's state, in this package and the ones under it. It may be held while the runtime's
 * lock is taken, and never the other way round.
 */
package io.tiermem.core.kv;
