# What docker/scylladb.yaml changes in services.yaml.

services:
  pilotfish:
    environment:
      # Every release of ScyllaDB tries another node when a connection fails, but only some on a 503.
      PILOTFISH_CLOSE_WHEN_UNREADY: "true"
