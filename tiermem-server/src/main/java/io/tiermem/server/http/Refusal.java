package io.tiermem.server.http;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.netty.handler.codec.http.FullHttpResponse;
import java.io.Serial;
import org.jspecify.annotations.Nullable;

/** Why a request gets no answer. It goes out in the form of OpenAI's errors. */
public final class Refusal extends RuntimeException {
    @Serial
    private static final long serialVersionUID = 1L;

    private static final int RETRY_SECONDS = 1;

    private final int status;
    private final @Nullable String code;
    private @Nullable String parameter;
    private @Nullable String allowedMethods;

    /** Makes a refusal whose code, if it has one, names the cause for programs. */
    public Refusal(int status, @Nullable String code, String message) {
        super(message, null, false, false);
        this.status = status;
        this.code = code;
    }

    /** Returns a 400 that blames one member of the body. */
    public static Refusal ofParameter(String parameter, String code, String message) {
        var refusal = new Refusal(400, code, message);
        refusal.parameter = parameter;
        return refusal;
    }

    public static Refusal ofMethod(String allowedMethods) {
        var refusal = new Refusal(405, "method_not_allowed", "This route takes " + allowedMethods + " only");
        refusal.allowedMethods = allowedMethods;
        return refusal;
    }

    public static Refusal stopping() {
        return new Refusal(503, "shutting_down", "The server is shutting down; send the request again");
    }

    String toJson() {
        ObjectNode body = JsonNodeFactory.instance.objectNode();
        body.putObject("error")
                .put("message", getMessage())
                .put(
                        "type",
                        status >= 500 ? "server_error" : status == 429 ? "rate_limit_error" : "invalid_request_error")
                .put("param", parameter)
                .put("code", code);
        return body.toString();
    }

    FullHttpResponse toResponse() {
        FullHttpResponse response = Responses.whole(status, Responses.JSON, toJson());
        if (status == 401) {
            response.headers().set("WWW-Authenticate", "Bearer");
        } else if (status == 429 || status == 503) {
            response.headers().set("Retry-After", RETRY_SECONDS);
        } else if (allowedMethods != null) {
            response.headers().set("Allow", allowedMethods);
        }
        return response;
    }
}
