# The API and dashboard on 127.0.0.1:7410, over a Redis that keeps its data.
#
#   echo "ONELANE_TOKEN=$(openssl rand -hex 32)" >.env
#   docker compose up --build
services:
  onelane:
    build: .
    environment:
      ONELANE_STORE: redis://redis:6379
      ONELANE_TOKEN: ${ONELANE_TOKEN:?set it to the secret that callers must have}
    ports:
      - 127.0.0.1:7410:7410
    depends_on:
      redis:
        condition: service_healthy
    read_only: true
    restart: unless-stopped
    stop_grace_period: 35s # serve gives requests 30 s

  # Redis has no password, so its port is not published.
  redis:
    image: redis:8
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG] # it answers LOADING until its data is in
      interval: 2s
      start_period: 2m
    restart: unless-stopped

volumes:
  redis:
