package io.tiermem.core.slice;

import io.tiermem.core.page.Access;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.page.RegionState;

/** The identity of a slice. */
record SliceKey(RegionState file, long offset, long byteSize) {
    static SliceKey of(PageRange range) {
        return new SliceKey(range.region, range.offset, range.byteSize());
    }

    PageRange range() {
        return new PageRange(file, offset, byteSize, Access.READ);
    }
}
