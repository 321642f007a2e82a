package pilotfish.cassandra.engine;

import static java.nio.charset.StandardCharsets.US_ASCII;

import com.google.common.primitives.Ints;
import io.netty.bootstrap.Bootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.epoll.Epoll;
import io.netty.channel.epoll.EpollEventLoopGroup;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.channel.nio.NioEventLoopGroup;
import io.netty.channel.socket.SocketChannel;
import io.netty.channel.socket.nio.NioSocketChannel;
import io.netty.handler.codec.ByteToMessageDecoder;
import io.netty.handler.flush.FlushConsolidationHandler;
import io.netty.handler.ssl.SslHandler;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.io.EOFException;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import javax.net.ssl.SSLEngine;
import pilotfish.cassandra.Settings;

/**
 * A connection that HTTP's {@code Upgrade} has turned into one for many searches at once, with vectors and keys as
 * bytes. {@code docs/http-api.md} has the frames. Cassandra ships Netty without its HTTP codec, and the one request
 * here needs none.
 */
final class Channel {
    private static final ThreadFactory THREADS = new DefaultThreadFactory("PilotfishChannel", true);
    private static final EventLoopGroup LOOPS = Epoll.isAvailable()
            ? new EpollEventLoopGroup(Settings.CHANNELS, THREADS)
            : new NioEventLoopGroup(Settings.CHANNELS, THREADS);

    private static final ByteBuf END_OF_HEAD = Unpooled.copiedBuffer("\r\n\r\n", US_ASCII);
    private static final int MAX_HEAD_BYTES = 64 << 10;
    private static final int FRAME_HEADER_BYTES = 8;
    private static final int GRACE_MILLIS = 100;

    /** The engine ends a channel that carries a longer frame, and with it everyone's searches. */
    private static final int MAX_SEARCH_BYTES = 4 << 20;

    /**
     * A new channel takes up a new address, token or certificate. And one that lay idle for longer may have been
     * forgotten by a firewall.
     */
    private static final long LIFE_NANOS = TimeUnit.MINUTES.toNanos(1);

    private static final long UPGRADE_NANOS = TimeUnit.MILLISECONDS.toNanos(Settings.UNREACHABLE_DETECTION_MS);

    private final URI uri;
    private final long openedNanos = System.nanoTime();
    private final CompletableFuture<Boolean> upgraded = new CompletableFuture<>();
    private final Map<Integer, CompletableFuture<Reply>> waiting = new ConcurrentHashMap<>();
    private final AtomicInteger lastNumber = new AtomicInteger();
    private volatile io.netty.channel.Channel socket;
    private volatile long lastHeardNanos = System.nanoTime();
    private volatile boolean isRetired;
    private volatile IOException failure;

    /** Begins to connect. */
    Channel(URI uri, Optional<SSLEngine> tls, Optional<String> authorization) {
        this.uri = uri;
        ChannelFuture connecting = new Bootstrap().group(LOOPS)
                .channel(Epoll.isAvailable() ? EpollSocketChannel.class : NioSocketChannel.class)
                .option(ChannelOption.TCP_NODELAY, true)
                .option(ChannelOption.SO_KEEPALIVE, true)
                .option(ChannelOption.CONNECT_TIMEOUT_MILLIS, Settings.UNREACHABLE_DETECTION_MS)
                .handler(new ChannelInitializer<SocketChannel>() {
                    @Override
                    protected void initChannel(SocketChannel channel) {
                        tls.ifPresent(engine -> channel.pipeline().addLast(new SslHandler(engine)));
                        // Searches that are sent at about the same time go out in one write.
                        channel.pipeline().addLast(new FlushConsolidationHandler(64, true), new Answers());
                    }
                })
                .connect(new InetSocketAddress(uri.getHost(), uri.getPort()));
        socket = connecting.channel();
        String head = "GET /api/v1/channel HTTP/1.1\r\nHost: " + uri.getAuthority()
                + "\r\nConnection: upgrade\r\nUpgrade: pilotfish/1\r\n"
                + authorization.map(value -> "Authorization: " + value + "\r\n").orElse("") + "\r\n";
        connecting.addListener(done -> {
            if (done.isSuccess()) {
                connecting.channel().writeAndFlush(Unpooled.copiedBuffer(head, US_ASCII));
            } else {
                fail(done.cause());
            }
        });
    }

    /** Whether new searches may be sent on it. */
    boolean isUsable() {
        return failure == null && !isRetired
                && System.nanoTime() - openedNanos < (isAnswered() ? LIFE_NANOS : UPGRADE_NANOS);
    }

    /** Whether the request for the upgrade has had its outcome. */
    boolean isAnswered() {
        return upgraded.isDone();
    }

    /** False if the other end answered, but as a server that has no channels. */
    boolean awaitUpgrade(long deadlineNanos) throws IOException {
        return await(upgraded, deadlineNanos);
    }

    /** Empty if the search is too large for a frame. */
    Optional<Reply> search(Search search, long deadlineNanos) throws IOException {
        int number = lastNumber.incrementAndGet();
        ByteBuf frame = frame(number, search, deadlineNanos);
        if (frame.readableBytes() > MAX_SEARCH_BYTES) {
            frame.release();
            return Optional.empty();
        }
        CompletableFuture<Reply> answer = new CompletableFuture<>();
        waiting.put(number, answer);
        try {
            socket.writeAndFlush(frame, socket.voidPromise());
            // Looked at after the search is listed, so that either this or a failure's sweep of the list sees it.
            if (failure != null) {
                throw failure;
            }
            return Optional.of(await(answer, deadlineNanos));
        } finally {
            waiting.remove(number);
            closeIfDone();
        }
    }

    /** Takes no more searches, and closes once those that wait have ended. */
    void retire() {
        isRetired = true;
        closeIfDone();
    }

    /** Closes at once. The searches that wait get the cause, and can go to another engine. */
    void fail(Throwable cause) {
        Throwable root = cause.getCause() instanceof IOException inner ? inner : cause;
        if (failure == null) {
            failure = root instanceof IOException known ? known : new IOException(root);
        }
        upgraded.completeExceptionally(failure);
        waiting.values().forEach(answer -> answer.completeExceptionally(failure));
        if (socket != null) {
            socket.close();
        }
    }

    private void closeIfDone() {
        if (isRetired && waiting.isEmpty()) {
            socket.close();
        }
    }

    private ByteBuf frame(int number, Search search, long deadlineNanos) {
        ByteBuf frame = socket.alloc().ioBuffer(search.vector().remaining() + search.members().length() + 128);
        // A little more, so that the wait here has ended when the engine gives up.
        long millis = TimeUnit.NANOSECONDS.toMillis(deadlineNanos - System.nanoTime()) + GRACE_MILLIS;
        frame.writeInt(0).writeInt(number).writeInt(Ints.saturatedCast(Math.max(millis, 0)));
        frame.writeInt(Ints.saturatedCast(search.quiet().toMillis()));
        for (String name : List.of(search.keyspace(), search.index())) {
            frame.writeShort(name.length()).writeCharSequence(name, US_ASCII);
        }
        frame.writeShort(search.vector().remaining() / Float.BYTES).writeBytes(search.vector().duplicate());
        ByteBufUtil.writeUtf8(frame.writeByte('{'), search.members());
        return frame.writeByte('}').setInt(0, frame.readableBytes() - FRAME_HEADER_BYTES);
    }

    private <T> T await(CompletableFuture<T> outcome, long deadlineNanos) throws IOException {
        long began = System.nanoTime();
        try {
            return outcome.get(deadlineNanos - began, TimeUnit.NANOSECONDS);
        } catch (ExecutionException e) {
            throw (IOException) e.getCause();
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new Engine.DeadlineException();
        } catch (TimeoutException e) {
            // A firewall may have dropped the connection in silence, though a new one would get through.
            if (lastHeardNanos - began < 0 && upgraded.isDone()) {
                isRetired = true;
            }
            throw new Engine.DeadlineException();
        }
    }

    /** Reads the answer to the upgrade, and then frames. */
    private final class Answers extends ByteToMessageDecoder {
        @Override
        protected void decode(ChannelHandlerContext context, ByteBuf in, List<Object> unused) throws IOException {
            lastHeardNanos = System.nanoTime();
            if (!upgraded.isDone()) {
                readHead(in);
            } else if (failure != null || !upgraded.join()) {
                in.skipBytes(in.readableBytes());
            } else if (in.readableBytes() >= FRAME_HEADER_BYTES) {
                readFrame(in);
            }
        }

        private void readHead(ByteBuf in) throws IOException {
            int end = ByteBufUtil.indexOf(END_OF_HEAD, in);
            if (end >= 0) {
                String head = in.readCharSequence(end - in.readerIndex() + END_OF_HEAD.readableBytes(), US_ASCII)
                        .toString();
                upgraded.complete(head.startsWith("HTTP/1.1 101 "));
            } else if (in.readableBytes() > MAX_HEAD_BYTES) {
                throw new IOException("it does not speak HTTP");
            }
        }

        private void readFrame(ByteBuf in) throws IOException {
            int length = in.getInt(in.readerIndex());
            if (length < Short.BYTES || length > Engine.MAX_REPLY_BYTES) {
                throw new IOException("it sent an answer of " + Integer.toUnsignedString(length) + " bytes");
            }
            if (in.readableBytes() >= FRAME_HEADER_BYTES + length) {
                CompletableFuture<Reply> answer = waiting.get(in.skipBytes(Integer.BYTES).readInt());
                Reply reply = new Reply(uri, in.readUnsignedShort(), new byte[length - Short.BYTES], true);
                in.readBytes(reply.body());
                if (answer != null) {
                    answer.complete(reply);
                }
            }
        }

        @Override
        public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
            fail(cause);
        }

        @Override
        public void channelInactive(ChannelHandlerContext context) throws Exception {
            super.channelInactive(context);
            fail(new EOFException("it closed the connection"));
        }
    }
}
