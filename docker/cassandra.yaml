# One Cassandra node with the plugin, and Pilotfish:
#   docker compose --file docker/cassandra.yaml up --build

name: pilotfish-cassandra
include: [services.yaml]

services:
  db:
    image: pilotfish-cassandra
    build:
      context: ..
      dockerfile: docker/Dockerfile
      target: cassandra
    environment:
      JVM_EXTRA_OPTS: -Dpilotfish.primary_uri=http://pilotfish:6080
      MAX_HEAP_SIZE: 2G
    ports: ["127.0.0.1:9042:9042"]
    volumes: ["db:/var/lib/cassandra"]
    healthcheck:
      test: [CMD, cqlsh, db, --execute, SELECT key FROM system.local]
      interval: 10s
      start_period: 3m

volumes:
  db:
