#!/bin/bash
# Runs main.js as the user `guest`. Root starts this in a mount namespace, and the account exists only in there.
set -euo pipefail
scratch=$1 checkout=$2 node=$3
shift 3

chmod 755 "$scratch"
mounts=$scratch/mounts
mkdir "$mounts" "$scratch/home"
mount -t tmpfs -o mode=755 tmpfs "$mounts"
mkdir "$mounts"/{etc,overlay,checkout,bin}
mount -t overlay -o "lowerdir=/etc,upperdir=$mounts/etc,workdir=$mounts/overlay" overlay /etc

id guest &>/dev/null || useradd --no-log-init --no-create-home --home-dir "$scratch/home" --shell /bin/bash guest
echo guest:open-sesame | chpasswd
chown guest "$scratch/home"
# A script chooses among sudo's settings by the command that it runs.
install -D -m 440 /dev/stdin /etc/sudoers.d/guest <<END
Defaults:guest !fqdn, !lecture, !syslog, timestampdir=$mounts/sudo
Defaults!/bin/sh use_pty
Defaults!/bin/bash !use_pty
Defaults!/usr/bin/env pwfeedback
guest ALL=(ALL) ALL
END

# These may lie in a directory that only root can enter, such as its home.
mount --bind "$checkout" "$mounts/checkout"
touch "$mounts/bin/node" "$mounts/docker.sock"
mount --bind "$node" "$mounts/bin/node"
groups=$(id -g guest)
engine=${DOCKER_HOST:-unix:///var/run/docker.sock}
socket=${engine#unix://}
if [[ -S $socket ]]; then
  mount --bind "$socket" "$mounts/docker.sock"
  groups+=,$(stat --dereference --format %g "$socket")
  engine=unix://$mounts/docker.sock
fi

cd "$scratch/home"
exec setpriv --reuid guest --regid "$(id -g guest)" --groups "$groups" \
  env -u TMPDIR -u DOCKER_CONFIG HOME="$PWD" USER=guest LOGNAME=guest DOCKER_HOST="$engine" \
  PATH="$mounts/bin:/usr/local/bin:/usr/bin:/bin" node "$mounts/checkout/accuracy/main.js" "$@"
