package io.tiermem.cli.hub;

import java.io.IOException;
import java.net.HttpURLConnection;
import java.time.Duration;
import java.util.Optional;
import java.util.regex.Pattern;

/** The waits of one request that the server has told to come back later. */
final class RateLimit {
    /** The hub counts requests in windows of five minutes, so this outlasts one. */
    private static final Duration MAX_TOTAL = Duration.ofMinutes(6);

    private static final int MAX_WAITS = 5;

    /** A quota with no request left, as in {@code RateLimit: "api";r=0;t=55}, and the seconds until it is renewed. */
    private static final Pattern SPENT_QUOTA = Pattern.compile(";\\s*r\\s*=\\s*0\\s*;\\s*t\\s*=\\s*(\\d{1,15})");

    private final Progress.Factory display;
    private final boolean hasToken;
    private Duration waited = Duration.ZERO;
    private int waits;

    RateLimit(Progress.Factory display, boolean hasToken) {
        this.display = display;
        this.hasToken = hasToken;
    }

    static boolean asksToWait(HttpURLConnection reply) throws IOException {
        int status = reply.getResponseCode();
        return status == 429 || (status == 503 && retryAfter(reply).isPresent());
    }

    /**
     * Closes the reply and waits as long as it says. If it does not say, each wait is twice the one before.
     *
     * @throws HubException if that would pass a limit
     */
    void waitOut(HttpURLConnection reply) throws IOException {
        boolean limited = reply.getResponseCode() == 429;
        String cause = reply.getURL().getHost()
                + (limited ? " is limiting requests (HTTP 429)" : " is unavailable (HTTP 503)");
        long seconds = Math.max(1, retryAfter(reply).or(() -> renewal(reply)).orElse(1L << waits));
        reply.disconnect();

        String remedy = "; run again later" + (limited && !hasToken ? ", or set HF_TOKEN for a higher limit" : "");
        if (waits == MAX_WAITS) {
            throw new HubException(cause + ", even after " + waits + " waits" + remedy);
        }
        waited = waited.plusSeconds(seconds);
        if (waited.compareTo(MAX_TOTAL) > 0) {
            throw new HubException(cause + " and asks for a wait of " + seconds + " s, which passes the limit of "
                    + MAX_TOTAL.toSeconds() + " s in all" + remedy);
        }
        waits++;
        display.note(cause + "; waiting " + seconds + " s before trying again");
        try {
            display.sleep(Duration.ofSeconds(seconds));
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new HubException(cause + ", and the wait was interrupted" + remedy, e);
        }
    }

    /** A date counts from the reply's own, because this machine's clock may differ from the server's. */
    private static Optional<Long> retryAfter(HttpURLConnection reply) {
        String value = HubHttp.header(reply, "Retry-After");
        if (value.matches("\\d{1,15}(\\.\\d+)?")) {
            return Optional.of((long) Math.ceil(Double.parseDouble(value)));
        }
        long date = reply.getHeaderFieldDate("Retry-After", 0);
        long now = reply.getHeaderFieldDate("Date", System.currentTimeMillis());
        return date == 0 ? Optional.empty() : Optional.of(Math.ceilDiv(date - now, 1000));
    }

    private static Optional<Long> renewal(HttpURLConnection reply) {
        return SPENT_QUOTA
                .matcher(HubHttp.header(reply, "RateLimit"))
                .results()
                .map(quota -> Long.valueOf(quota.group(1)))
                .max(Long::compare);
    }
}
