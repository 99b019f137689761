/** Queues, starts and counts transfers. Pages, KV blocks and slices all move through a {@link TransferQueue}. */
package io.tiermem.core.transfer;
