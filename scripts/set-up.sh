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

# As a step of `npm install --global`, npm would otherwise install globally, and leave out the compiler.
npm_flags=(--global=false --prefix . --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error)
if needs_install; then
  echo "tagent: installing dependencies (first use)"
  npm ci "${npm_flags[@]}"
fi
if needs_build; then
  # Each compiler has its program in an optional dependency, which --omit=optional leaves out.
  if ! { node_modules/.bin/tsc --version && node_modules/.bin/esbuild --version; } &>/dev/null; then
    echo "tagent: installing the compilers"
    # shellcheck disable=SC2016 # The template is Node's to expand.
    read -ra programs < <(node -p '
      const platform = `${process.platform}-${process.arch}`;
      const version = (name) => require(`./node_modules/${name}/package.json`).version;
      `@typescript/typescript-${platform}@${version("typescript")} @esbuild/${platform}@${version("esbuild")}`')
    npm install "${npm_flags[@]}" --no-save --omit=optional "${programs[@]}"
  fi
  echo "tagent: building"
  node scripts/build.js
fi
