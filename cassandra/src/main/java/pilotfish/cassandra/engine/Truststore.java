package pilotfish.cassandra.engine;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.util.Optional;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLSocketFactory;
import javax.net.ssl.TrustManagerFactory;

/** The certificate authorities for https engines: a PEM file, read again when it changes, or else the JVM's own. */
final class Truststore {
    private final Optional<Path> file;
    private FileTime loadedVersion;
    private SSLSocketFactory sockets;

    Truststore(Optional<Path> file) {
        this.file = file;
    }

    synchronized SSLSocketFactory sockets() throws IOException {
        if (file.isEmpty()) {
            return HttpsURLConnection.getDefaultSSLSocketFactory();
        }
        try {
            FileTime version = Files.getLastModifiedTime(file.get());
            if (!version.equals(loadedVersion)) {
                sockets = load(file.get());
                loadedVersion = version;
            }
            return sockets;
        } catch (IOException | GeneralSecurityException e) {
            throw new IOException("cannot read the truststore " + file.get() + ": " + e, e);
        }
    }

    private static SSLSocketFactory load(Path file) throws IOException, GeneralSecurityException {
        KeyStore store = KeyStore.getInstance(KeyStore.getDefaultType());
        store.load(null, null);
        try (InputStream pem = Files.newInputStream(file)) {
            for (Certificate certificate : CertificateFactory.getInstance("X.509").generateCertificates(pem)) {
                store.setCertificateEntry("authority-" + store.size(), certificate);
            }
        }
        TrustManagerFactory trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        trust.init(store);
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(null, trust.getTrustManagers(), null);
        return context.getSocketFactory();
    }
}
