#!/bin/sh
# Installs one part of an image, as root, with apt or apk.
set -euf
export HOME=/root DEBIAN_FRONTEND=noninteractive

fail() {
  echo "$1" >&2
  exit 1
}

has() { command -v "$1" >/dev/null; }

packages() {
  if has apk; then
    apk add --no-cache "$@"
  else
    apt-get update
    apt-get install --yes --no-install-recommends "$@"
  fi
}

base() {
  has apt-get || has apk || fail "BASE_IMAGE has neither apt-get nor apk. Choose a Debian, Ubuntu or Alpine image."
  { has npm && node -e 'const [major, minor] = process.versions.node.split("."); process.exit(major * 1000 + +minor < 20020 ? 1 : 0)'; } ||
    fail "BASE_IMAGE needs Node 20.20 or later, with npm. Choose one such as node:22-trixie-slim."
  if has apk; then packages coreutils findutils shadow; fi
  packages bash ca-certificates curl git jq procps tini
  # Volumes that Open Terminal wrote belong to uid 1000, which Node's images give to a user of their own.
  if holder=$(getent passwd 1000); then userdel --remove "${holder%%:*}"; fi
  useradd --uid 1000 --create-home --shell /bin/bash user
  install -d -o user -g user /var/lib/tagent
  mkdir -p /usr/local/bin
  ln -s /opt/tagent/bin/tagent /usr/local/bin/tagent
}

dependencies() {
  cd /opt/tagent
  npm ci --omit=dev --ignore-scripts --no-audit --no-fund --cache /tmp/npm
  rm -rf /tmp/npm
}

docker_client() {
  has apk || apt-get update
  if has apk || apt-cache show docker-cli 2>/dev/null | grep -q '^Version:'; then
    packages docker-cli
  else
    # Before Debian 13 the client comes only in one package with the engine.
    cd "$(mktemp -d)"
    apt-get download docker.io
    find . -name '*.deb' -exec dpkg-deb --fsys-tarfile {} \; | tar -x -C / ./usr/bin/docker
    rm -rf "$PWD"
    cd /
  fi
  docker --version
}

# shellcheck disable=SC2086 # EXTRA_PACKAGES is a list of words.
full() {
  if has apk; then set -- py3-pip; else set -- python3-pip python3-venv; fi
  packages "$@" g++ less make openssh-client python3 sudo unzip zip ${EXTRA_PACKAGES:-}
  echo 'user ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/user
  chmod 440 /etc/sudoers.d/user
  has python || ln -s "$(command -v python3)" /usr/local/bin/python
}

case $1 in
  base) base ;;
  dependencies) dependencies ;;
  docker) docker_client ;;
  full) full ;;
  packages) shift && packages "$@" ;;
  *) fail "There is no part $1." ;;
esac
if has apt-get; then
  apt-get clean
  find /var/lib/apt/lists -type f -delete
fi
