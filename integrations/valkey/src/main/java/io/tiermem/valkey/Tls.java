package io.tiermem.valkey;

import static io.tiermem.valkey.Options.bad;

import io.netty.handler.ssl.SslContextBuilder;
import io.netty.util.NetUtil;
import java.security.PrivateKey;
import java.security.cert.X509Certificate;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import javax.net.ssl.SNIHostName;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLParameters;
import org.jspecify.annotations.Nullable;

/**
 * A pool's TLS settings. A server's certificate is always checked, for its authority and for a name.
 *
 * @param authorities empty for the JVM's
 * @param name the name to ask of every server, if the URI gives one
 * @param seedName the first host name in the URI, which is asked of servers that are known by their IP address alone
 * @param certFile the client's certificate, if it has one
 * @param keyFile null if the key is in the certificate's file
 */
record Tls(
        List<X509Certificate> authorities,
        @Nullable SNIHostName name,
        @Nullable SNIHostName seedName,
        @Nullable String certFile,
        @Nullable String keyFile) {
    private static final List<String> OPTIONS = List.of("ca-file", "cert-file", "key-file", "tls-name");

    /** Returns null for a scheme without TLS. */
    static @Nullable Tls of(String scheme, List<Address.Seed> seeds, Options options) {
        if (!scheme.equals("valkeys") && !scheme.equals("rediss")) {
            for (String option : OPTIONS) {
                if (options.has(option)) {
                    throw bad("has a " + option + " but no TLS; start it with " + scheme + "s://");
                }
            }
            return null;
        }
        if (options.has("key-file") && !options.has("cert-file")) {
            throw bad("has a key-file but no certificate; add cert-file=PATH");
        }
        String caFile = options.get("ca-file");
        String name = options.get("tls-name");
        var tls = new Tls(
                caFile == null ? List.of() : Pem.certificates("ca-file", caFile),
                name == null
                        ? null
                        : hostName(name)
                                .orElseThrow(() -> bad("has a bad tls-name; write a host name that the servers'"
                                        + " certificates cover, without a port or a *")),
                seeds.stream()
                        .flatMap(seed -> hostName(seed.host()).stream())
                        .findFirst()
                        .orElse(null),
                options.get("cert-file"),
                options.get("key-file"));
        tls.configure(SslContextBuilder.forClient()); // Refuses bad files now, and not on the first connection.
        return tls;
    }

    /** Prepares one connection. It reads the client's files again, so that a renewed certificate takes effect. */
    void configure(SslContextBuilder context) {
        if (!authorities.isEmpty()) {
            context.trustManager(authorities);
        }
        if (certFile != null) {
            List<X509Certificate> chain = Pem.certificates("cert-file", certFile);
            PrivateKey key = Pem.key(
                    keyFile == null ? "cert-file" : "key-file",
                    Objects.requireNonNullElse(keyFile, certFile),
                    chain.getFirst().getPublicKey());
            context.keyManager(key, chain);
        }
    }

    /** Asks a server for a name. The JDK then accepts a certificate for that name or for the host that was dialled. */
    void askForName(SSLEngine engine) {
        SNIHostName asked = name == null && isIpAddress(engine.getPeerHost()) ? seedName : name;
        if (asked != null) {
            SSLParameters parameters = engine.getSSLParameters();
            parameters.setServerNames(List.of(asked));
            engine.setSSLParameters(parameters);
        }
    }

    private static Optional<SNIHostName> hostName(String host) {
        try {
            return isIpAddress(host) ? Optional.empty() : Optional.of(new SNIHostName(host.replaceFirst("\\.$", "")));
        } catch (IllegalArgumentException _) {
            return Optional.empty();
        }
    }

    private static boolean isIpAddress(String host) {
        return NetUtil.isValidIpV4Address(host) || NetUtil.isValidIpV6Address(host);
    }
}
