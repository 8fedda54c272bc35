# docker compose --file deploy/replicas/compose.yaml up
#
# Three replicas on PostgreSQL, behind nginx. Partita asks for no password here, so its ports are
# published to this machine alone. PostgreSQL's are not published.
name: partita-replicas

x-replica: &replica
  # There is no `image`, because Compose builds the services concurrently and fails if they write
  # the same tag. The images still share their layers.
  build: ../..
  pull_policy: build
  entrypoint: [partitad]
  command:
    - --listen=0.0.0.0:8500
    - --allow_unauthenticated
    - --rest_api_port=8501
    - --store=postgresql://partita@postgres/partita
    - --log_format=json
    - --model_name=classifier
    - --model_base_path=/opt/partita/examples/models/classifier
  environment:
    PGPASSWORD: ${POSTGRES_PASSWORD:-partita}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Covers handing the state to other replicas, --shutdown_grace, and storing the state.
  stop_grace_period: 30s
  restart: unless-stopped
  depends_on:
    postgres:
      condition: service_healthy

services:
  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: partita
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-partita}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Checks over TCP, because the server listens only on its Unix socket during initialisation.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=partita]
      interval: 2s
      start_period: 1m
    restart: unless-stopped

  # The replicas reach one another by these host names.
  replica1:
    <<: *replica
    hostname: replica1
  replica2:
    <<: *replica
    hostname: replica2
  replica3:
    <<: *replica
    hostname: replica3

  nginx:
    image: nginx:1.28
    ports:
      - 127.0.0.1:8500:8500
      - 127.0.0.1:8501:8501
    volumes:
      - ./nginx.conf:/etc/nginx/nginx.conf:ro
    depends_on:
      replica1:
        condition: service_healthy
      replica2:
        condition: service_healthy
      replica3:
        condition: service_healthy
    restart: unless-stopped

volumes:
  postgres:
