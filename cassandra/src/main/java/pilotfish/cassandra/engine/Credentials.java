package pilotfish.cassandra.engine;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.util.Optional;
import javax.net.ssl.KeyManager;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManager;
import javax.net.ssl.TrustManagerFactory;
import org.apache.cassandra.security.PEMReader;

/** Whom the plugin trusts, and how it proves itself. Each is a file that may be replaced while the node runs. */
final class Credentials {
    private static final char[] NO_PASSWORD = {};

    private final WatchedFile<TrustManager[]> authorities;
    private final WatchedFile<KeyManager[]> identity;
    private final WatchedFile<String> token;

    private SSLContext context;
    private TrustManager[] contextsAuthorities;
    private KeyManager[] contextsIdentity;

    /**
     * @param truststore the authorities for https engines in PEM, in place of the JVM's
     * @param keystore a private key and its chain of certificates in PEM
     */
    Credentials(Optional<Path> truststore, Optional<Path> keystore, Optional<Path> tokenFile) {
        authorities = new WatchedFile<>("truststore", truststore, Credentials::readAuthorities);
        identity = new WatchedFile<>("keystore", keystore, Credentials::readIdentity);
        token = new WatchedFile<>("token file", tokenFile, Credentials::readToken);
    }

    /** The value of {@code Authorization}, if there is a token. */
    Optional<String> authorization() throws IOException {
        return token.get().map(secret -> "Bearer " + secret);
    }

    synchronized SSLContext tls() throws IOException {
        TrustManager[] trusted = authorities.get().orElse(null);
        KeyManager[] own = identity.get().orElse(null);
        try {
            if (trusted == null && own == null) {
                return SSLContext.getDefault();
            }
            if (trusted != contextsAuthorities || own != contextsIdentity) {
                context = SSLContext.getInstance("TLS");
                context.init(own, trusted, null);
                contextsAuthorities = trusted;
                contextsIdentity = own;
            }
            return context;
        } catch (GeneralSecurityException e) {
            throw new IOException("cannot set up TLS: " + e, e);
        }
    }

    private static TrustManager[] readAuthorities(Path file) throws IOException, GeneralSecurityException {
        KeyStore store = emptyStore();
        try (InputStream pem = Files.newInputStream(file)) {
            for (Certificate certificate : CertificateFactory.getInstance("X.509").generateCertificates(pem)) {
                store.setCertificateEntry("authority-" + store.size(), certificate);
            }
        }
        TrustManagerFactory trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        trust.init(store);
        return trust.getTrustManagers();
    }

    private static KeyManager[] readIdentity(Path file) throws IOException, GeneralSecurityException {
        String pem = Files.readString(file);
        KeyStore store = emptyStore();
        store.setKeyEntry("plugin", PEMReader.extractPrivateKey(pem), NO_PASSWORD, PEMReader.extractCertificates(pem));
        KeyManagerFactory keys = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
        keys.init(store, NO_PASSWORD);
        return keys.getKeyManagers();
    }

    /** It goes into a header, which must stay one line. */
    private static String readToken(Path file) throws IOException {
        String text = Files.readString(file).replace("\uFEFF", "").strip();
        if (!text.matches("\\p{Graph}+")) {
            throw new IOException("it must hold one word of printable ASCII characters");
        }
        return text;
    }

    private static KeyStore emptyStore() throws IOException, GeneralSecurityException {
        KeyStore store = KeyStore.getInstance(KeyStore.getDefaultType());
        store.load(null, null);
        return store;
    }
}
