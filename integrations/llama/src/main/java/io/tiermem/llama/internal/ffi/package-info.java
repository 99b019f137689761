/** Binds libllama: its releases, its structs and its calls. It knows nothing of tiered memory. */
package io.tiermem.llama.internal.ffi;
