# From the repository's root:
#   docker build --file docker/Dockerfile --tag pilotfish .
#   docker build --file docker/Dockerfile --tag pilotfish-cassandra --target cassandra .

FROM maven:3.9-eclipse-temurin-17 AS plugin
WORKDIR /src
COPY cassandra .
RUN --mount=type=cache,target=/root/.m2 mvn --batch-mode --quiet -Dmaven.test.skip=true package

# The plugin fits exactly the version in cassandra/pom.xml.
FROM cassandra:5.0.9 AS cassandra
COPY --from=plugin /src/target/pilotfish-cassandra.jar /opt/cassandra/lib/
RUN printf '\n%s\n' \
      -Dcassandra.custom_query_handler_class=pilotfish.cassandra.Handler \
      -Dcassandra.storage_hook=pilotfish.cassandra.log.CaptureHook \
      >> /etc/cassandra/jvm-server.options

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    cargo build --locked --release --bin pilotfish && install --strip target/release/pilotfish /pilotfish

# It has no Java, so `pilotfish dev` and `demo` do not run in it.
FROM debian:bookworm-slim AS pilotfish
RUN useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin pilotfish \
    && install --directory --owner pilotfish --group pilotfish --mode 700 /var/lib/pilotfish
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /pilotfish /usr/local/bin/
COPY LICENSE /usr/share/doc/pilotfish/
COPY examples/sample/LICENSE /usr/share/doc/pilotfish/LICENSE.WordNet
USER 10001:10001
ENV PILOTFISH_LISTEN=0.0.0.0:6080 PILOTFISH_DATA_DIR=/var/lib/pilotfish
VOLUME /var/lib/pilotfish
EXPOSE 6080
HEALTHCHECK CMD ["pilotfish", "status"]
ENTRYPOINT ["pilotfish"]
CMD ["serve"]
