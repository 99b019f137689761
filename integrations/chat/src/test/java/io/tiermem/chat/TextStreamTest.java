package io.tiermem.chat;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class TextStreamTest {
    @Test
    void aCharacterIsHeldBackUntilItIsWhole() {
        var stream = new TextStream(token -> new byte[] {(byte) token}, false);
        assertThat(IntStream.of(' ', 0xC3, 0xA9, 0xF0).mapToObj(stream::add)).containsExactly(" ", "", "é", "");
        assertThat(stream.finish()).isEqualTo("\uFFFD");
    }

    @Test
    void onlyTheFirstSpaceIsDropped() {
        var stream = new TextStream(token -> token == 0 ? new byte[0] : new byte[] {(byte) token}, true);
        assertThat(IntStream.of(0, ' ', ' ', 'a').mapToObj(stream::add)).containsExactly("", "", " ", "a");
    }
}
