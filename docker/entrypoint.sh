#!/bin/sh
# Starts an image: installs what the environment asks for, then becomes the server or any other program.
set -euf

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

# Install scripts are other people's code, so they get none of the server's keys.
as_root() {
  [ "$(id -u)" = 0 ] || set -- sudo -n -E -H "$@"
  env -u TAGENT_API_KEY -u TAGENT_LLM_API_KEY -u OPEN_TERMINAL_API_KEY -u OPEN_TERMINAL_API_KEY_FILE \
    -u OPENAI_API_KEY -u OPENROUTER_API_KEY -u REDIS_URL -u TAGENT_REDIS_URL HOME=/root "$@"
}

# Takes a variable that lists packages, and their installer. Stdout and stdin are left to the program, which may be MCP.
install_listed() {
  variable=$1
  shift
  list=$(printenv "$variable" | tr -s '[:space:]' ' ')
  [ -n "${list# }" ] || return 0
  if [ ! -e /etc/sudoers.d ]; then
    echo "Warning: $variable has no effect in this image. Only the full image installs packages at start." >&2
    return
  fi
  # shellcheck disable=SC2086 # A list of words.
  as_root "$@" $list >&2 </dev/null || fail "Could not install $variable: $list" "Correct the list, or check the network."
}

# The server refuses this too, but only after the installs have used the network, and other programs would not.
[ -z "${OPEN_TERMINAL_ALLOWED_DOMAINS+set}" ] || fail \
  "OPEN_TERMINAL_ALLOWED_DOMAINS is set, but tagent has no egress filter" \
  "Restrict the network outside tagent, with a firewall, a proxy or a network policy. Then unset the variable."

install_listed OPEN_TERMINAL_PACKAGES sh /usr/local/lib/tagent/install.sh packages
install_listed OPEN_TERMINAL_PIP_PACKAGES python3 -m pip install --no-cache-dir
install_listed OPEN_TERMINAL_NPM_PACKAGES npm install --global

[ "${1:-}" != open-terminal ] || shift
case ${1:-run} in
  run | serve)
    [ $# = 0 ] || shift
    exec tagent serve "$@"
    ;;
  -*) exec tagent serve "$@" ;;
  mcp) exec tagent "$@" ;;
  *) exec "$@" ;;
esac
