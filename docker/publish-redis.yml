# Laid over docker-compose.yml, this publishes Redis on loopback, behind a password.
# `npm run docker:start` adds it when REDIS_PASSWORD is set.
services:
  terminal_agent:
    environment:
      REDIS_URL: redis://:${REDIS_PASSWORD:?Set REDIS_PASSWORD}@redis:6379

  redis:
    command: [redis-server, --requirepass, "${REDIS_PASSWORD:?Set REDIS_PASSWORD}"]
    environment:
      # For the health check.
      REDISCLI_AUTH: ${REDIS_PASSWORD:?Set REDIS_PASSWORD}
    ports:
      - 127.0.0.1:${REDIS_PORT:-6379}:6379
