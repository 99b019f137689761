package io.tiermem.shim.cuda;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.fail;

import io.tiermem.api.Tier;
import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

class DriveReadsTest {
    @Test
    void withoutCuFileTheRingIsUsedAndThatIsSaidOnce() {
        assertThat(logOfReads("absent.so")).hasLineCount(1).contains("pinned ring", "install");
    }

    @Test
    void nothingIsSaidToAUserWhoTurnedItOff() {
        assertThat(logOfReads("none")).isEmpty();
    }

    private static String logOfReads(String library) {
        var log = new ByteArrayOutputStream();
        var throughRing = new AtomicInteger();
        PrintStream before = System.err;
        System.setProperty(CuFile.LIBRARY, library);
        System.setErr(new PrintStream(log, true, UTF_8));
        try {
            var drives = new DriveReads();
            drives.startCuFile();
            assertThat(log.toString(UTF_8)).as("before any read").isEmpty();
            for (int read = 0; read < 3; read++) {
                drives.read(() -> Tier.NVME, (_, _) -> fail(), throughRing::incrementAndGet);
            }
        } finally {
            System.setErr(before);
            System.clearProperty(CuFile.LIBRARY);
        }
        assertThat(throughRing).hasValue(3);
        return log.toString(UTF_8);
    }
}
