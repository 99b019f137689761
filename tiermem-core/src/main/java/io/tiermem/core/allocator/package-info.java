/** Cuts regions into the buffers and arenas of an {@link io.tiermem.api.Allocator}. */
package io.tiermem.core.allocator;
