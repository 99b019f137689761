/** Gives the nodes of a ggml graph their weights from tiered memory, just before they run. */
package io.tiermem.llama.internal.weights;
