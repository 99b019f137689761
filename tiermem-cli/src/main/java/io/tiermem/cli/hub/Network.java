package io.tiermem.cli.hub;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.cli.env.Environment;
import java.io.IOException;
import java.io.InputStream;
import java.net.Authenticator;
import java.net.HttpURLConnection;
import java.net.InetSocketAddress;
import java.net.PasswordAuthentication;
import java.net.Proxy;
import java.net.URI;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.util.Arrays;
import java.util.Locale;
import java.util.Optional;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLSocketFactory;
import javax.net.ssl.TrustManagerFactory;
import org.jspecify.annotations.Nullable;

/** Opens connections with the proxy and the certificates that the environment names, which Java itself ignores. */
final class Network {
    private final Environment environment;
    private final Optional<SSLSocketFactory> sockets;

    Network(Environment environment) {
        this.environment = environment;
        this.sockets = environment.path("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE").map(Network::trusting);
    }

    HttpURLConnection open(URI address) throws IOException {
        Optional<URI> proxy = proxyFor(address);
        var connection = (HttpURLConnection)
                (proxy.isPresent()
                        ? address.toURL().openConnection(route(proxy.get()))
                        : address.toURL().openConnection());
        proxy.map(URI::getUserInfo).map(ProxyLogin::new).ifPresent(connection::setAuthenticator);
        if (connection instanceof HttpsURLConnection secure) {
            sockets.ifPresent(secure::setSSLSocketFactory);
        }
        return connection;
    }

    Optional<URI> proxyFor(URI address) {
        String name = address.getScheme().toLowerCase(Locale.ROOT) + "_proxy";
        String upperCase = name.toUpperCase(Locale.ROOT);
        return environment
                .get(name, upperCase)
                .filter(_ -> !isExempt(address))
                .map(proxy -> parseProxy(upperCase, proxy));
    }

    private boolean isExempt(URI address) {
        String host = address.getHost().toLowerCase(Locale.ROOT);
        return Arrays.stream(environment.get("no_proxy", "NO_PROXY").orElse("").split("[,\\s]+"))
                .map(entry -> entry.toLowerCase(Locale.ROOT).replaceFirst("^\\*?\\.", ""))
                .anyMatch(entry -> entry.equals("*")
                        || ("." + host).endsWith("." + entry)
                        || entry.equals(host + ":" + address.getPort()));
    }

    /** The message leaves the value out, since it may hold a password. */
    private static URI parseProxy(String variable, String value) {
        String problem = variable + " does not name an HTTP proxy; write it like http://proxy:3128";
        try {
            URI proxy = new URI(value.contains("://") ? value : "http://" + value);
            if (!HubHttp.isWebAddress(proxy) || !proxy.getScheme().equalsIgnoreCase("http")) {
                throw new TierMemException(Reason.BAD_INPUT, problem);
            }
            return proxy;
        } catch (URISyntaxException _) {
            throw new TierMemException(Reason.BAD_INPUT, problem);
        }
    }

    private static Proxy route(URI proxy) {
        int port = proxy.getPort() < 0 ? 80 : proxy.getPort();
        return new Proxy(Proxy.Type.HTTP, InetSocketAddress.createUnresolved(proxy.getHost(), port));
    }

    private static SSLSocketFactory trusting(Path bundle) {
        try (InputStream pem = Files.newInputStream(bundle)) {
            KeyStore store = KeyStore.getInstance(KeyStore.getDefaultType());
            store.load(null, null);
            for (Certificate certificate :
                    CertificateFactory.getInstance("X.509").generateCertificates(pem)) {
                store.setCertificateEntry("certificate-" + store.size(), certificate);
            }
            if (store.size() == 0) {
                throw new CertificateException("no certificates");
            }
            var trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
            trust.init(store);
            SSLContext context = SSLContext.getInstance("TLS");
            context.init(null, trust.getTrustManagers(), null);
            return context.getSocketFactory();
        } catch (IOException | GeneralSecurityException e) {
            throw new TierMemException(
                    Reason.BAD_INPUT,
                    bundle + " is not a readable bundle of PEM certificates; correct SSL_CERT_FILE or"
                            + " REQUESTS_CA_BUNDLE",
                    e);
        }
    }

    /** Answers the proxy, and nobody else, with the {@code user:password} of its address. */
    private static final class ProxyLogin extends Authenticator {
        private final String[] login;

        ProxyLogin(String userInfo) {
            login = userInfo.split(":", 2);
        }

        @Override
        protected @Nullable PasswordAuthentication getPasswordAuthentication() {
            return getRequestorType() == RequestorType.PROXY
                    ? new PasswordAuthentication(login[0], (login.length > 1 ? login[1] : "").toCharArray())
                    : null;
        }
    }
}
