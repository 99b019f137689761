package io.tiermem.core.slice;

import io.tiermem.core.page.Access;
import io.tiermem.core.page.Area;
import io.tiermem.core.page.Slice;

/** The identity of a slice. */
record Key(Area file, long offset, long byteSize) {
    static Key of(Slice range) {
        return new Key(range.area, range.offset, range.byteSize());
    }

    Slice range() {
        return new Slice(file, offset, byteSize, Access.READ);
    }
}
