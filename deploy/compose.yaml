# docker compose --file deploy/compose.yaml up --build
name: partita

services:
  partitad:
    build: ..
    image: partita
    # The daemon has no authentication, so only this machine may reach it.
    ports:
      - "127.0.0.1:8500:8500"
    volumes:
      - data:/data
    restart: unless-stopped

volumes:
  data:
