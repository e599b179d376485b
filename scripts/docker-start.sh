#!/usr/bin/env bash
# Brings docker-compose.yml up. Arguments go to `docker compose up`.
set -eu
cd "$(dirname "$0")/.."

# The server is not root, so it needs the socket's group. In Docker Desktop's virtual machine that is 0, the default.
socket=${DOCKER_SOCKET_PATH:-/var/run/docker.sock}
if [[ -z ${DOCKER_GID:-} && $OSTYPE == linux* && -S $socket ]]; then
  DOCKER_GID=$(stat -L -c %g "$socket")
  export DOCKER_GID
fi

# Redis is published only with a password.
if [[ -n ${REDIS_PASSWORD:-} ]]; then
  if [[ $REDIS_PASSWORD == *[^A-Za-z0-9._~-]* ]]; then
    echo "REDIS_PASSWORD goes into a URL, so it may only have letters, digits and . _ ~ -" >&2
    exit 1
  fi
  export COMPOSE_FILE=${COMPOSE_FILE:-docker-compose.yml}:docker/publish-redis.yml
fi

docker compose version >/dev/null 2>&1 && exec docker compose up --build "$@"
command -v docker-compose >/dev/null && exec docker-compose up --build "$@"
echo "Docker Compose was not found. Install Docker with its compose plugin." >&2
exit 1
