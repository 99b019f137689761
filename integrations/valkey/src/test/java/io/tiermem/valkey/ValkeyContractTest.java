package io.tiermem.valkey;

import io.tiermem.api.extension.Pool;
import io.tiermem.testkit.PoolContract;
import io.tiermem.valkey.servers.LocalServer;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.io.TempDir;

@NeedsServer
class ValkeyContractTest extends PoolContract {
    private static final String PASSWORD = "open-sesame";

    private static LocalServer server;

    /** The default user stays open, since the test's own connections do not log in. */
    @BeforeAll
    static void start(@TempDir Path folder) throws IOException {
        server = new LocalServer(folder, "--user", "kv", "on", ">" + PASSWORD, "~*", "+@all");
    }

    @AfterAll
    static void stop() {
        server.close();
    }

    @Override
    protected Pool open(long blockBytes) {
        return new ValkeyProvider().open(server.uri().replace("//", "//kv:" + PASSWORD + "@"), blockBytes);
    }

    @Override
    protected AutoCloseable cutOff() {
        server.kill();
        return server::restart;
    }

    @Override
    protected List<String> secrets() {
        return List.of(PASSWORD);
    }
}
