package io.tiermem.server;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.inference.internal.Job;
import java.io.IOException;
import java.net.Socket;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ConnectionsTest extends ServerFixture {
    private static final Duration LONG = Duration.ofMinutes(5);
    private static final Duration SHORT = Duration.ofMillis(500);

    private void assertServes() {
        var response = post(CHAT, HI);
        model.answer("ok");
        assertThat(response.join().body()).contains("\"ok\"");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aClientThatLeavesCancelsThoughNothingWasWritten(boolean stream) throws Exception {
        start(Limits.DEFAULT);
        Socket running = raw(request(HI + ",'stream':" + stream));
        Job job = model.next();
        Socket queued = raw(request(HI + ",'stream':" + stream));
        await(() -> model.stats().waiting() == 1);

        queued.close();
        await(() -> model.stats().waiting() == 0);
        assertThat(job.wantsMore()).isTrue();
        running.close();
        await(() -> !job.wantsMore());
    }

    @Test
    void aBodyOverTheLimitIsRefusedHoweverItIsSent() throws IOException {
        start(new Limits(1024, 8, LONG, 1));
        String large = "x".repeat(1025);

        assertThat(post(CHAT, HI + ",'pad':'" + large.repeat(4000) + "'").join().statusCode())
                .isEqualTo(413);
        assertThat(rest(raw("POST " + CHAT + " HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n401\r\n" + large
                        + "\r\n0\r\n\r\n")))
                .startsWith("HTTP/1.1 413");
    }

    @Test
    void aClientThatAsksBeforeItSendsIsToldToGoOn() throws IOException {
        start(Limits.DEFAULT);
        try (Socket socket = raw(head(2).replace("Host", "Expect: 100-continue\r\nHost"))) {
            assertThat(socket.getInputStream().readNBytes(12)).asString(UTF_8).isEqualTo("HTTP/1.1 100");
        }
    }

    @Test
    void slowUploadsTimeOut() throws IOException {
        start(new Limits(1024, 8, SHORT, 1));
        Socket silent = raw("");
        assertThat(rest(raw(head(100) + "{"))).startsWith("HTTP/1.1 408");
        assertThat(rest(silent)).isEmpty();
    }

    @Test
    void theSlowestConnectionMakesWayButNoAnswerDoes() throws IOException {
        start(new Limits(1024, 2, LONG, 8));
        Socket answered = raw(request(HI).replace("HTTP/1.1", "HTTP/1.0"));
        Job job = model.next();
        Socket slow = raw("");

        assertServes();

        assertThat(rest(slow)).isEmpty();
        model.end(job);
        assertThat(rest(answered)).startsWith("HTTP/1.1 200");
    }

    @Test
    void theSlowestUploadMakesWayWhenBodiesFillTheirRoom() throws IOException {
        int largest = 16 << 20;
        start(new Limits(largest, 16, LONG, 8));
        List<Socket> uploads = new ArrayList<>();
        for (int i = 0; i < 5; i++) {
            uploads.add(raw(head(largest)));
            uploads.getLast().getOutputStream().write(new byte[largest - 1]);
        }

        assertThat(uploads.getFirst().getInputStream().readNBytes(12))
                .asString(UTF_8)
                .isEqualTo("HTTP/1.1 429");
        assertServes();
        for (Socket upload : uploads) {
            upload.close();
        }
    }

    @Test
    void aReaderThatStopsIsDroppedAndHoldsUpNobody() throws Exception {
        start(new Limits(4096, 8, SHORT, Integer.MAX_VALUE));
        try (Socket _ = raw(request(HI + ",'stream':true,'model':'" + "m".repeat(1000) + "'"))) {
            Job job = model.say(model.next(), "x".repeat(30_000));
            assertServes();
            await(() -> !job.wantsMore());
        }
    }

    @Test
    void aRequestThatComesTooEarlyIsLeftUnanswered() throws IOException {
        start(Limits.DEFAULT);
        Socket socket = raw(request(HI) + request(HI));
        model.answer("ok");

        assertThat(rest(socket)).containsOnlyOnce("HTTP/1.1 ").contains("connection: close");
        assertThat(model.stats().waiting()).isZero();
    }
}
