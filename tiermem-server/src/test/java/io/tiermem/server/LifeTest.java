package io.tiermem.server;

import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.inference.internal.Job;
import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.Semaphore;
import org.junit.jupiter.api.Test;

class LifeTest extends ServerFixture {
    private Future<?> stopSoon(Duration drain) {
        var stop = new FutureTask<>(() -> {
            server.stop(drain);
            return null;
        });
        Thread.startVirtualThread(stop);
        return stop;
    }

    @Test
    void aRequestWaitsWhileTheModelLoads() {
        bind(Limits.DEFAULT);
        var response = post(CHAT, HI);
        assertThat(get("/health").body()).contains("loading");

        server.serve("puppet", model, memory);
        model.answer("ok");

        assertThat(response.join().statusCode()).isEqualTo(200);
        assertThat(get("/health").statusCode()).isEqualTo(200);
    }

    @Test
    void stoppingRefusesNewRequestsAndFinishesTheOthers() throws Exception {
        start(Limits.DEFAULT);
        var response = post(CHAT, HI);
        Job job = model.next();

        Future<?> stop = stopSoon(Duration.ofMinutes(5));
        await(() -> get("/health").statusCode() == 503);
        assertThat(post(CHAT, HI).join().statusCode()).isEqualTo(503);
        model.end(model.say(job, "ok"));

        assertThat(response.join().body()).contains("\"ok\"");
        stop.get();
    }

    @Test
    void whatOutlastsTheDrainIsCancelledAndToldSo() throws Exception {
        start(Limits.DEFAULT);
        var stream = post(CHAT, HI + ",'stream':true");
        Job job = model.say(model.next(), "a");
        var queued = post(CHAT, HI);
        await(() -> model.stats().waiting() == 1);

        Future<?> stop = stopSoon(Duration.ZERO);
        await(() -> !job.wantsMore());
        job.finish();

        assertThat(queued.join().statusCode()).isEqualTo(503);
        assertThat(stream.join().body()).contains("\"a\"", "shutting_down").doesNotContain("[DONE]");
        stop.get();
    }

    @Test
    void aModelThatHangsInClosingIsInterruptedAndLeft() throws Exception {
        var interrupted = new CountDownLatch(1);
        var released = new Semaphore(0);
        model = new Puppet() {
            @Override
            public void close() {
                try {
                    released.acquire();
                } catch (InterruptedException _) {
                    interrupted.countDown();
                    released.acquireUninterruptibly();
                }
            }
        };
        start(Limits.DEFAULT);

        server.stop(Duration.ZERO, Duration.ofMillis(10));

        interrupted.await();
        released.release();
    }
}
