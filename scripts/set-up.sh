#!/usr/bin/env bash
# Installs and builds a checkout, as far as that is needed. It prints to stderr only, and never reads stdin.
set -eu
cd "$(dirname "$0")/.."
exec >&2 </dev/null

needs_install() { [[ ! -x node_modules/.bin/tsc || package-lock.json -nt node_modules/.package-lock.json ]]; }
needs_build() { [[ ! -f dist/build-id || -n $(find src scripts -newer dist/build-id -type f -print -quit) ]]; }

# Another call may be halfway through, so the lock counts too.
[[ -L .set-up.lock ]] || needs_install || needs_build || exit 0

if ! command -v node >/dev/null || ! command -v npm >/dev/null; then
  echo "tagent needs Node 20.20 or later, with npm, on PATH."
  exit 1
fi

# The link's target is its holder's pid.
until ln -s $$ .set-up.lock 2>/dev/null; do
  [[ -w . ]] || { echo "tagent: cannot build, as $PWD is not writable. Run bin/tagent once as its owner."; exit 1; }
  holder=$(readlink .set-up.lock) || continue
  kill -0 "$holder" 2>/dev/null || [[ $(readlink .set-up.lock) != "$holder" ]] || rm -f .set-up.lock
  sleep 0.2
done
trap 'rm -f .set-up.lock' EXIT

if needs_install; then
  echo "tagent: installing dependencies (first use)"
  # As a step of `npm install --global`, npm would otherwise install globally, and leave out the compiler.
  npm ci --global=false --prefix . --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error
fi
if needs_build; then
  echo "tagent: building"
  node scripts/build.js
fi
