# One ScyllaDB node, and Pilotfish:
#   docker compose --file docker/scylladb.yaml up --build
# ScyllaDB comes under its own licence.

name: pilotfish-scylladb
include:
  - path: [services.yaml, scylladb-services.yaml]

services:
  db:
    # Use 2026.1.10 or later; docs/scylladb.md says what earlier releases lack.
    image: scylladb/scylla:2026.1
    command:
      - --smp=2
      - --memory=2G
      - --vector-store-primary-uri=http://pilotfish:6080
    ports: ["127.0.0.1:9042:9042"]
    volumes: ["db:/var/lib/scylla"]
    healthcheck:
      test: [CMD, cqlsh, db, --execute, SELECT key FROM system.local]
      interval: 10s
      start_period: 3m

volumes:
  db:
