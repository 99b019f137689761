package io.tiermem.server.http;

import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The requests that are being answered, each on a thread. Any thread may use it. */
final class Exchanges {
    private static final Logger LOG = LoggerFactory.getLogger(Exchanges.class);

    /** Virtual threads are not preempted, so a few long prompts in a tokenizer would stall every stream. */
    private final ExecutorService threads = Executors.newCachedThreadPool(
            Thread.ofPlatform().name("tiermem-request-", 0).daemon().factory());

    private final Set<Exchange> open = new HashSet<>();

    void start(Exchange exchange, Consumer<Exchange> handler) {
        synchronized (this) {
            open.add(exchange);
        }
        threads.execute(() -> answer(exchange, handler));
    }

    private static void answer(Exchange exchange, Consumer<Exchange> handler) {
        try {
            handler.accept(exchange);
        } catch (Refusal refusal) {
            exchange.fail(refusal);
        } catch (RuntimeException | Error e) {
            LOG.error("A request failed unexpectedly", e);
            exchange.fail(new Refusal(500, null, "The server failed unexpectedly; its log says where"));
        } finally {
            exchange.forgetBody();
        }
    }

    /** Notes that a response has been written, or never will be. */
    synchronized void ended(Exchange exchange) {
        open.remove(exchange);
        notifyAll();
    }

    synchronized void awaitNone(Duration limit) throws InterruptedException {
        long end = System.nanoTime() + limit.toNanos();
        while (!open.isEmpty() && end - System.nanoTime() > 0) {
            TimeUnit.NANOSECONDS.timedWait(this, end - System.nanoTime());
        }
    }

    void cancelAll() {
        List<Exchange> all;
        synchronized (this) {
            all = List.copyOf(open);
        }
        all.forEach(Exchange::cancel);
    }

    void close() {
        threads.shutdown();
    }
}
