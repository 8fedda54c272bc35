# docker compose up                      the daemon with the example, Prometheus and Grafana
# docker compose run --rm ghz            a load test; SCENARIO=predict picks another
#
# Nothing here asks for a password, so every port is published to this machine alone.
name: partita

services:
  partitad:
    build: ..
    image: partita
    pull_policy: build
    entrypoint: [partitad]
    command:
      - --listen=0.0.0.0:8500
      - --allow_unauthenticated
      - --rest_api_port=8501
      - --data_dir=/data
      - --log_format=json
      - --model_name=classifier
      - --model_base_path=/opt/partita/examples/models/classifier
    ports:
      - 127.0.0.1:8500:8500
      - 127.0.0.1:8501:8501
    volumes:
      - data:/data
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # Docker's default of 10 s leaves little time to store the state after --shutdown_grace.
    stop_grace_period: 30s
    restart: unless-stopped

  example:
    build: ..
    entrypoint: [/example.sh, /opt/partita/examples]
    environment:
      PARTITA_ADDRESS: partitad:8500
    volumes:
      - ./example.sh:/example.sh:ro
    healthcheck:
      disable: true
    depends_on:
      partitad:
        condition: service_healthy

  prometheus:
    image: prom/prometheus:v2.53.0
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - metrics:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:11.2.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/partita.json
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/datasources:/etc/grafana/provisioning/datasources:ro
    depends_on: [prometheus]
    restart: unless-stopped

  ghz:
    profiles: [load]
    build: ghz
    command: ["--config=/scenarios/${SCENARIO:-counter}.json"]
    # Shares the daemon's network, so that 127.0.0.1 in the scenarios is the daemon.
    network_mode: service:partitad
    volumes:
      - ./ghz:/scenarios:ro
    depends_on:
      example:
        condition: service_completed_successfully

volumes:
  data:
  metrics:
