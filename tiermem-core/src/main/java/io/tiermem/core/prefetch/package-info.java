/** Decides what to fetch ahead of need, for plans and hints. The runtime's lock guards it. */
package io.tiermem.core.prefetch;
