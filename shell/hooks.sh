# tagent's hooks for POSIX shells such as dash and BusyBox ash, loaded through ENV. tagent puts the same lines in front
# as for bash, and __tagent_env if the user has an ENV.

# The caller counts, since the prompt's mark is written from a subshell.
__tagent_mark() {
  command printf '\033]7770;%s;%s;%s;%s;%s\007' "$__tagent_nonce" "$__tagent_count" "$1" "${2-}" "$__tagent_nonce" >/dev/tty
}

# Each hook passes $? on to the next command.
__tagent_run() {
  set -- "$?"
  . "$__tagent_directory/command"
  __tagent_count=$((__tagent_count + 1))
  __tagent_mark run
  return "$1"
}

__tagent_end() {
  set -- "$?"
  __tagent_count=$((__tagent_count + 1))
  __tagent_mark end "$1"
  __tagent_install
  return "$1"
}

__tagent_done() {
  __tagent_mark 'done' "$1;$PWD"
  return "$1"
}

# The prompt is the only hook that these shells have. This runs again after each handed-over command, which may have
# set PS1. The first expansion only counts; the second does nothing in a child shell that inherits PS1.
__tagent_install() {
  case ${PS1-} in
    *__tagent_done*) ;;
    *) PS1='${__tagent_nothing#$((__tagent_count += 1))}$({ __tagent_done "$?"; } 2>/dev/null)'${PS1-} ;;
  esac
}

# What tagent has the shell evaluate. The braces keep `set -x` quiet.
__tagent='{ __tagent_run && :; } 2>/dev/null; eval "$__tagent_command"; { __tagent_end && :; } 2>/dev/null'
__tagent_nothing=

if [ "$__tagent_startup" != none ]; then
  if [ -n "${__tagent_env+set}" ]; then ENV=$__tagent_env; else unset ENV; fi
  if [ -r "${ENV-}" ]; then . "$ENV"; fi
fi

HISTFILE=$__tagent_directory/history
__tagent_install
