# A hub on PostgreSQL, on this machine's loopback. README.md says how to start it and put TLS in front.
name: lore-hub
services:
  hub:
    build:
      context: ..
      dockerfile: hub/Dockerfile
    environment:
      LORE_HUB_DB: postgresql://lore@db/lore
      PGPASSWORD: ${POSTGRES_PASSWORD:?put it in hub/.env}
    ports:
      - 127.0.0.1:8770:8770
    depends_on:
      db:
        condition: service_healthy
    stop_grace_period: 30s
    restart: unless-stopped
  db:
    image: postgres:17
    environment:
      POSTGRES_USER: lore
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in hub/.env}
    volumes:
      - db:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, lore]
      interval: 5s
    restart: unless-stopped
volumes:
  db:
