#!/usr/bin/env bash
# Runs the `macos` project: the path that tagent takes where there is no /proc. On Linux, that needs root.
set -eu
cd "$(dirname "$0")/.."
bash scripts/set-up.sh

export TAGENT_TEST_SUITE=macos
[[ $(uname) == Darwin ]] && disguise= || disguise=test/services/like-macos.sh
exec $disguise node_modules/.bin/vitest run "$@"
