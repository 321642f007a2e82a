# What the two compose files share. Each adds the service `db`.

services:
  pilotfish:
    image: pilotfish
    build:
      context: ..
      dockerfile: docker/Dockerfile
      target: pilotfish
    environment:
      PILOTFISH_DB: db:9042
    depends_on:
      db:
        condition: service_healthy
    ports: ["127.0.0.1:6080:6080"]
    volumes: ["snapshots:/var/lib/pilotfish"]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    # A stop writes a snapshot of every index.
    stop_grace_period: 15m

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro"]

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/dashboards/pilotfish.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/pilotfish.yaml:ro
      - ./grafana/dashboard.json:/etc/dashboards/pilotfish.json:ro

volumes:
  snapshots:
