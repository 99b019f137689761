package io.tiermem.shim.cuda;

import java.util.List;

/** Some bytes to copy between a device address and a host address, in either direction. */
record Copy(long device, long host, long byteSize) {
    /** Adds it to the copies within one registration. If it continues the last on both sides, they become one. */
    void addTo(List<Copy> copies) {
        Copy last = copies.isEmpty() ? null : copies.getLast();
        if (last != null && last.device + last.byteSize == device && last.host + last.byteSize == host) {
            copies.set(copies.size() - 1, new Copy(last.device, last.host, last.byteSize + byteSize));
        } else {
            copies.add(this);
        }
    }
}
