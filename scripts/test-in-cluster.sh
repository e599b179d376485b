#!/usr/bin/env bash
# Runs the `cluster` tests on a throw-away cluster of two nodes. Arguments go to vitest.
# It needs what test/services/cluster.sh needs. Kubernetes's programs and the last run's logs stay in the cache.
set -euo pipefail
cd "$(dirname "$0")/.."

export CLUSTER_DIR=${XDG_CACHE_HOME:-$HOME/.cache}/tagent-test/cluster CLUSTER_NODES=2
cluster() { bash test/services/cluster.sh "$@" 9>&-; }

mkdir -p "$CLUSTER_DIR"
exec 9>"$CLUSTER_DIR/run.lock"
flock 9
# A run that was killed has left its cluster.
cluster down
trap 'cluster down' EXIT
trap 'exit 1' HUP INT TERM
cluster up
TAGENT_TEST_KUBECONFIG=$CLUSTER_DIR/kubeconfig npm test -- "$@" 9>&-
