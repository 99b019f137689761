package org.example.consumer;

import io.tiermem.api.extension.Pool;
import io.tiermem.testkit.PoolContract;
import java.nio.file.Path;
import org.junit.jupiter.api.io.TempDir;

class DirectoryPoolTest extends PoolContract {
    @TempDir
    Path directory;

    @Override
    protected Pool open(long blockBytes) {
        return new DirectoryPool(directory);
    }
}
