package io.tiermem.shim;

import io.tiermem.api.extension.Pool;
import io.tiermem.testkit.PoolContract;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

@EnabledOnOs(value = OS.LINUX, disabledReason = "a shared pool needs Linux")
class SharedPoolContractTest extends PoolContract {
    @TempDir(factory = PoolFolder.class)
    Path folder;

    @Override
    protected Pool open(long blockBytes) {
        return new SharedPoolProvider().open("shm:" + folder.resolve("kv") + "?size=16MiB", blockBytes);
    }

    /** A pool makes a missing file again, so a folder takes its place. */
    @Override
    protected AutoCloseable cutOff() throws IOException {
        Path file = folder.resolve("kv");
        Files.delete(file);
        Files.createDirectory(file);
        return () -> Files.delete(file);
    }
}
