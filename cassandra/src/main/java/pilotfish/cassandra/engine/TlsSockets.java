package pilotfish.cassandra.engine;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.Socket;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocketFactory;

/**
 * Checks a certificate against the configured name, whichever of its addresses was connected to.
 *
 * <p>{@code HttpsURLConnection} connects by itself and then asks for TLS on top, so only that method is needed.
 */
final class TlsSockets extends SSLSocketFactory {
    private final String name;
    private final Credentials credentials;

    TlsSockets(String name, Credentials credentials) {
        this.name = name;
        this.credentials = credentials;
    }

    /** The same check, for a connection that Netty makes. */
    SSLEngine createEngine(int port) throws IOException {
        SSLEngine engine = credentials.tls().createSSLEngine(name, port);
        engine.setUseClientMode(true);
        SSLParameters parameters = engine.getSSLParameters();
        parameters.setEndpointIdentificationAlgorithm("HTTPS");
        engine.setSSLParameters(parameters);
        return engine;
    }

    @Override
    public Socket createSocket(Socket connected, String address, int port, boolean autoClose) throws IOException {
        try {
            return credentials.tls().getSocketFactory().createSocket(connected, name, port, autoClose);
        } catch (IOException e) {
            connected.close();
            // After an IOException the caller would try again by address, and report only that failure.
            throw new UncheckedIOException(e);
        }
    }

    @Override
    public Socket createSocket(String host, int port) {
        throw new UnsupportedOperationException();
    }

    @Override
    public Socket createSocket(String host, int port, InetAddress localHost, int localPort) {
        throw new UnsupportedOperationException();
    }

    @Override
    public Socket createSocket(InetAddress host, int port) {
        throw new UnsupportedOperationException();
    }

    @Override
    public Socket createSocket(InetAddress host, int port, InetAddress localHost, int localPort) {
        throw new UnsupportedOperationException();
    }

    @Override
    public String[] getDefaultCipherSuites() {
        throw new UnsupportedOperationException();
    }

    @Override
    public String[] getSupportedCipherSuites() {
        throw new UnsupportedOperationException();
    }
}
