package io.tiermem.valkey;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.api.TierMemException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Parsing alone: nothing here connects. */
class AddressTest {
    @TempDir
    Path folder;

    private static Address parse(String uri) {
        return Address.parse(uri, Map.of("PASSWORD", "from env", "USER", "ann")::get);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            valkey://a                                  | valkey://a:6379          | ''  | ''
            REDIS://a:1/                                | redis://a:1              | ''  | ''
            valkeys://a:1,b_c,[::1]:2/3                 | valkeys://a:1,b_c:6379,[::1]:2/3 | '' | ''
            valkey://a,b:1/2?sentinel=kv | valkey://a:26379,b:1/2?sentinel=kv | '' | ''
            valkey://secret@a                           | valkey://a:6379          | ''  | secret
            valkey://:s+e%2Fc:r@t@a                     | valkey://a:6379          | ''  | s+e/c:r@t
            rediss://bob:secret@a                       | rediss://a:6379          | bob | secret
            valkey://bob@a?password-env=PASSWORD        | valkey://a:6379          | bob | from env
            valkey://a?user-env=USER&password-env=PASSWORD | valkey://a:6379       | ann | from env
            """)
    void readsEachForm(String uri, String shown, String user, String password) {
        Address address = parse(uri);
        assertThat(address).hasToString(shown);
        assertThat(address.login().user()).isEqualTo(user);
        assertThat(address.login().password()).isEqualTo(password);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            valkey:secret@a                       | malformed
            valkey://:secret/x@a                  | percent-encode
            valkey://:secret?x@a                  | percent-encode
            valkey://bob:secret                   | bad host or port
            valkey://:secret@                     | bad host or port
            valkey://:secret@a:65536              | bad host or port
            valkey://:secret@a,                   | bad host or port
            valkey://:secret%@a                   | %25
            valkey://secret:@a                    | no password
            valkey://a?password=secret            | unknown option
            valkey://a?password-env=secret        | not set
            valkey://a?password-file=secret       | cannot be read
            valkey://:secret@a?password-env=USER  | more than one way
            valkey://:secret@a?ca-file=x          | valkeys://
            valkeys://:secret@a?ca-file=x         | cannot be read
            valkey://:secret@a?cert-file=x        | valkeys://
            valkey://:secret@a?tls-name=x         | valkeys://
            valkeys://a?cert-file=secret          | cert-file that cannot be read
            valkeys://a?key-file=secret           | add cert-file
            valkeys://a?tls-name=*.secret         | bad tls-name
            valkeys://a?tls-name=secret:6379      | bad tls-name
            valkey://a?sentinel-password-env=USER | add sentinel=NAME
            valkey://a?sentinel=kv&sentinel-user-env=USER | add sentinel-password-env
            valkey://a?ttl=secret                 | bad ttl
            valkey://:secret@a?timeout=0s         | bad timeout
            valkey://:secret@a?timeout=1s&timeout=2s | twice
            """)
    void namesTheMistakeWithoutQuotingIt(String uri, String problem) {
        assertThatThrownBy(() -> parse(uri))
                .isInstanceOf(TierMemException.class)
                .hasMessageContaining(problem)
                .hasMessageNotContaining("secret")
                .hasNoCause();
    }

    @ParameterizedTest
    @ValueSource(strings = {"pä ss", "pä ss\n", "pä ss\r\n", "\uFEFFpä ss\r\n", "pä ss\n\n"})
    void readsAPasswordFile(String text) throws IOException {
        Path file = Files.writeString(folder.resolve("my password"), text);
        assertThat(parse("valkey://a?password-file=" + file).login().password()).isEqualTo("pä ss");
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "\n", "secret\nsecret", "s\0e\0c\0"})
    void refusesFilesThatHoldSomethingElse(String text) throws IOException {
        Path file = Files.writeString(folder.resolve("file"), text);
        assertThatThrownBy(() -> parse("valkey://a?password-file=" + file)).hasMessageContaining("one short line");
        assertThatThrownBy(() -> parse("valkeys://a?ca-file=" + file)).hasMessageContaining("PEM");
    }

    @Test
    void readsTheTimeout() {
        assertThat(parse("valkey://a?timeout=2s").timeout()).isEqualTo(Duration.ofSeconds(2));
        assertThat(parse("valkey://a?timeout=20ms").timeout()).isEqualTo(Duration.ofMillis(20));
    }

    @Test
    void theShorterOfTheTtlAndTheCachesLimitHolds() {
        Address address = parse("valkey://a?ttl=7d");
        assertThat(address.lifetime(null)).isEqualTo(Duration.ofDays(7));
        assertThat(address.lifetime(Duration.ofDays(8))).isEqualTo(Duration.ofDays(7));
        assertThat(address.lifetime(Duration.ofHours(1))).isEqualTo(Duration.ofHours(1));
    }

    @Test
    void scrubsBothPasswords() {
        Address address = parse("valkey://:from@a?sentinel=kv&sentinel-password-env=PASSWORD");
        assertThat(address.scrub("ERR from env, from")).isEqualTo("ERR ***, ***");
    }

    @Test
    void scrubsWhatAServerQuotes() {
        Address address = parse("valkey://:secret@a");
        assertThat(address.scrub("ERR unknown command 'AUTH', with args beginning with: 'secr"))
                .isEqualTo("ERR unknown command 'AUTH'");
        assertThat(address.scrub("ERR secret\nis wrong")).isEqualTo("ERR *** is wrong");
    }
}
