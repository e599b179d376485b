# The server with a container for each session, and Redis. `npm run docker:start` brings it up.
services:
  terminal_agent:
    image: terminal_agent
    build:
      context: .
      target: server
      args:
        BASE_IMAGE: ${BASE_IMAGE:-}
    environment:
      # Left empty, a key is made at each start and printed in the log.
      TAGENT_API_KEY: ${TAGENT_API_KEY:-}
      TAGENT_IMAGE: ${TAGENT_IMAGE:-}
      TAGENT_RUNTIME: docker
      REDIS_URL: redis://redis:6379
    ports:
      - 127.0.0.1:${PORT:-3000}:3000
    volumes:
      - state:/var/lib/tagent
      # This makes the server root on the engine's host. See docs/deployment.md.
      - ${DOCKER_SOCKET_PATH:-/var/run/docker.sock}:/var/run/docker.sock
    group_add:
      - ${DOCKER_GID:-0}
    depends_on:
      redis:
        condition: service_healthy
    restart: unless-stopped

  redis:
    image: redis:7
    # It has no password and holds every session's output, so it is not published. On Docker Desktop, every container
    # can reach a port on the host's loopback. docker/publish-redis.yml publishes it with a password.
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
    restart: unless-stopped

volumes:
  state:
