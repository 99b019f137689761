package io.tiermem.core.slice;

import io.tiermem.api.SliceStats;
import java.time.Duration;

record SliceCounts(long hits, long misses, long bytesRead, long bytesCached, Duration stalled) implements SliceStats {}
