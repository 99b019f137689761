/** What others may implement: a {@link Pool} that shares KV blocks, and an {@link EvictionPolicy} for them. */
package io.tiermem.api.extension;
