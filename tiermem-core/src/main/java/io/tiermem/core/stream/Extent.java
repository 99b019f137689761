package io.tiermem.core.stream;

import io.tiermem.core.page.Access;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.page.RegionState;

/** Some bytes of a mapped file. Unlike ranges, two that name the same bytes are equal. */
record Extent(RegionState file, long offset, long byteSize) {
    static Extent of(PageRange range) {
        return new Extent(range.region, range.offset, range.byteSize());
    }

    PageRange range() {
        return new PageRange(file, offset, byteSize, Access.READ);
    }
}
