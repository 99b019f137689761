package io.tiermem.core.allocator;

import io.tiermem.core.page.Access;
import io.tiermem.core.page.PageRange;

/** The page of a chunk that starts at an offset. */
record ChunkPage(Chunk chunk, long offset) {
    /** Returns its first byte, which is enough to name it. */
    PageRange start() {
        return new PageRange(chunk.range.region, offset, 1, Access.READ);
    }
}
