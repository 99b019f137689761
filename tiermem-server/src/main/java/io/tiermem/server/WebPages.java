package io.tiermem.server;

import io.netty.handler.codec.http.HttpHeaders;
import io.tiermem.server.http.Refusal;
import java.util.regex.Pattern;

/**
 * Keeps other sites' pages away from a server without keys. A browser on this machine lets any page post to loopback,
 * and read the answer too once the page's own name resolves there. Other clients send neither of the headers that give a
 * browser away.
 */
final class WebPages {
    private static final String LOCAL = "((.+\\.)?localhost|127(\\.\\d+){3}|\\[::1\\])(:\\d+)?";
    private static final Pattern LOCAL_HOST = Pattern.compile("(?i)" + LOCAL);

    /** Extensions and desktop applications have schemes of their own. A sandboxed page's origin is "null". */
    private static final Pattern LOCAL_ORIGIN = Pattern.compile("(?i)https?://" + LOCAL + "|(?!https?:)[^:]+://.*");

    private WebPages() {}

    static void refuseForeign(HttpHeaders headers) {
        String origin = headers.get("Origin");
        boolean foreignPage = origin != null && !LOCAL_ORIGIN.matcher(origin).matches();
        boolean rebound = headers.get("User-Agent", "").startsWith("Mozilla/")
                && !LOCAL_HOST.matcher(headers.get("Host", "")).matches();
        if (foreignPage || rebound) {
            throw new Refusal(
                    403,
                    "foreign_origin",
                    "A server without API keys answers no other site's page; use localhost, or give it keys");
        }
    }
}
