/** Writes GGUF models with random weights, for the demo, the tests and the benchmarks. */
package io.tiermem.llama.internal.generated;
