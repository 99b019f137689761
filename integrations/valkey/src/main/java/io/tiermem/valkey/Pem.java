package io.tiermem.valkey;

import static io.tiermem.valkey.Options.bad;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.stream.Collectors.joining;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.PrivateKey;
import java.security.PublicKey;
import java.security.Signature;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.Base64;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads certificates and keys from PEM files, which may hold both, and other text. No error quotes a file. */
final class Pem {
    private static final int MOST_BYTES = 16 << 20;
    private static final Pattern CERTIFICATE =
            Pattern.compile("-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----");
    private static final Pattern KEY = Pattern.compile("-----BEGIN (RSA |EC )?PRIVATE KEY-----([^-]*)-----END");
    private static final byte SEQUENCE = 0x30;
    private static final byte OCTETS = 0x04;
    private static final byte[] VERSION_0 = {2, 1, 0};

    private Pem() {}

    static List<X509Certificate> certificates(String option, String file) {
        String text = text(option, file);
        String blocks =
                CERTIFICATE.matcher(text).results().map(MatchResult::group).collect(joining("\n"));
        // The JDK also reads DER and PKCS #7, which have no such blocks.
        var in = new ByteArrayInputStream((blocks.isEmpty() ? text : blocks).getBytes(ISO_8859_1));
        try {
            List<X509Certificate> certificates =
                    CertificateFactory.getInstance("X.509").generateCertificates(in).stream()
                            .map(X509Certificate.class::cast)
                            .toList();
            if (certificates.isEmpty()) {
                throw new CertificateException();
            }
            return certificates;
        } catch (CertificateException _) {
            throw bad("has a " + option + " without certificates; name a PEM file");
        }
    }

    /** Returns the private key in a file, if it belongs to a public key. */
    static PrivateKey key(String option, String file, PublicKey owner) {
        String text = text(option, file);
        Matcher block = KEY.matcher(text);
        if (!block.find()) {
            throw bad("has a " + option
                    + (text.contains("ENCRYPTED")
                            ? " whose key is encrypted; decrypt it with openssl pkey"
                            : " without a private key; name a PEM file that has one with key-file=PATH"));
        }
        try {
            byte[] bytes = Base64.getMimeDecoder().decode(block.group(2));
            PrivateKey key = KeyFactory.getInstance(owner.getAlgorithm())
                    .generatePrivate(new PKCS8EncodedKeySpec(block.group(1) == null ? bytes : toPkcs8(bytes, owner)));
            if (!arePair(key, owner)) {
                throw new GeneralSecurityException();
            }
            return key;
        } catch (GeneralSecurityException | IllegalArgumentException _) {
            throw bad("has a " + option + " whose key is damaged or not that of the first certificate in cert-file;"
                    + " name an RSA, EC or EdDSA key and its certificate");
        }
    }

    private static String text(String option, String file) {
        return new String(Options.read(option, file, MOST_BYTES), ISO_8859_1);
    }

    /**
     * Wraps a bare RSA or EC key, as many tools write them, in the only form that the JDK reads. That form names the
     * algorithm with the same DER element that opens the public key.
     */
    private static byte[] toPkcs8(byte[] bare, PublicKey owner) {
        byte[] info = owner.getEncoded();
        int algorithmStart = 2 + (info[1] < 0 ? info[1] & 0x7f : 0);
        int algorithmLength = 2 + info[algorithmStart + 1];
        var fields = new ByteArrayOutputStream();
        fields.writeBytes(VERSION_0);
        fields.write(info, algorithmStart, algorithmLength);
        fields.writeBytes(element(OCTETS, bare));
        return element(SEQUENCE, fields.toByteArray());
    }

    /** Encodes a DER element of under 64 KiB. */
    private static byte[] element(byte tag, byte[] content) {
        var out = new ByteArrayOutputStream();
        out.write(tag);
        if (content.length > 0xff) {
            out.write(0x82);
            out.write(content.length >> 8);
        } else if (content.length > 0x7f) {
            out.write(0x81);
        }
        out.write(content.length);
        out.writeBytes(content);
        return out.toByteArray();
    }

    private static boolean arePair(PrivateKey key, PublicKey owner) throws GeneralSecurityException {
        Signature signature = Signature.getInstance(
                switch (owner.getAlgorithm()) {
                    case "RSA" -> "SHA256withRSA";
                    case "EC" -> "SHA256withECDSA";
                    default -> owner.getAlgorithm();
                });
        signature.initSign(key);
        byte[] signed = signature.sign();
        signature.initVerify(owner);
        return signature.verify(signed);
    }
}
