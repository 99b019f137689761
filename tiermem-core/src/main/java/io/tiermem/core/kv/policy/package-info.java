/** Chooses which block leaves a level of a KV cache. It is pure, so traces can be replayed through it. */
package io.tiermem.core.kv.policy;
