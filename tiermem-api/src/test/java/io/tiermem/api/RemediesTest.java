package io.tiermem.api;

import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.api.spi.Remedies;
import java.io.IOException;
import java.net.SocketException;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RemediesTest {
    @ParameterizedTest
    @CsvSource({
        "/models/a.gguf: Too many open files, raise ulimit -n",
        "Too many open files in system, raise fs.file-max",
        "File too large, raise ulimit -f",
        "Permission denied, check the path",
        ", check the path"
    })
    void aLimitIsFoundAmongTheCauses(String systemWords, String remedy) {
        var failure = new IOException("cannot connect", new SocketException(systemWords));
        assertThat(Remedies.of(failure, "check the path")).startsWith(remedy);
    }
}
