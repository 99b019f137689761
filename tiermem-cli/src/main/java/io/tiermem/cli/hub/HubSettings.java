package io.tiermem.cli.hub;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.cli.env.Environment;
import java.io.IOException;
import java.net.URI;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Optional;

/** The {@code HF_*} variables, with the meaning and the defaults that Hugging Face's own client gives them. */
final class HubSettings {
    private static final Duration DEFAULT_TIMEOUT = Duration.ofSeconds(30);

    private final Environment environment;

    HubSettings(Environment environment) {
        this.environment = environment;
    }

    Path cache() {
        return environment.path("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE").orElseGet(() -> home().resolve("hub"));
    }

    boolean offline() {
        return environment.isOn("HF_HUB_OFFLINE");
    }

    /** Returns the hub's address, without a final slash. */
    URI endpoint() {
        String text = environment.get("HF_ENDPOINT").orElse("https://huggingface.co");
        String problem = "HF_ENDPOINT is '" + text + "'; write it like https://huggingface.co";
        try {
            URI endpoint = new URI(text.replaceFirst("/+$", ""));
            if (!HubHttp.isWebAddress(endpoint)) {
                throw new TierMemException(Reason.BAD_INPUT, problem);
            }
            return endpoint;
        } catch (URISyntaxException e) {
            throw new TierMemException(Reason.BAD_INPUT, problem, e);
        }
    }

    Optional<String> token() {
        Optional<String> token =
                environment.get("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN").or(this::savedToken);
        // The HTTP client would refuse such a header too, but it quotes the secret when it does.
        if (token.isPresent() && !token.get().matches("\\p{Graph}+")) {
            throw new TierMemException(
                    Reason.BAD_INPUT,
                    "the hub token has a space or a control character in it; check HF_TOKEN and " + tokenFile());
        }
        return token;
    }

    /** Returns how long the hub may stay silent. */
    Duration timeout() {
        Optional<String> seconds = environment.get("HF_HUB_DOWNLOAD_TIMEOUT");
        if (seconds.isPresent() && !seconds.get().matches("0*[1-9]\\d{0,17}")) {
            throw new TierMemException(
                    Reason.BAD_INPUT,
                    "HF_HUB_DOWNLOAD_TIMEOUT is '" + seconds.get() + "'; give a whole number of seconds above 0");
        }
        return seconds.map(Long::parseLong)
                .map(value -> Duration.ofSeconds(Math.min(value, Integer.MAX_VALUE / 1000)))
                .orElse(DEFAULT_TIMEOUT);
    }

    private Path home() {
        return environment
                .path("HF_HOME")
                .orElseGet(() -> environment.userCache().resolve("huggingface"));
    }

    private Path tokenFile() {
        return environment.path("HF_TOKEN_PATH").orElseGet(() -> home().resolve("token"));
    }

    private Optional<String> savedToken() {
        try {
            return Optional.of(Files.readString(tokenFile()).strip()).filter(token -> !token.isEmpty());
        } catch (IOException _) {
            return Optional.empty(); // Public models need none.
        }
    }
}
