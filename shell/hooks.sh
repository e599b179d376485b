# tagent's hooks for POSIX shells such as dash and BusyBox ash, loaded through ENV. tagent first sets the variables that
# are listed at the top of hooks.bash, and __tagent_env if the user has an ENV. These shells cannot turn aliases off, so
# a backslash before each command's name keeps them out.

# Runs a command with `set -a` off, which would export the nonce, or a command too long for any program's environment.
__tagent_unexported() {
  case $- in
    *a*) \set +a; "$@"; \set -a ;;
    *) "$@" ;;
  esac
}

# In a shell that is hooked late, `set -a` may have exported the nonce already.
__tagent_hide_nonce() {
  \set -- "$__tagent_nonce"
  \unset __tagent_nonce
  __tagent_nonce=$1
}
__tagent_unexported __tagent_hide_nonce
\test -z "$__tagent_file" || \command -p rm -f -- "$__tagent_file"

# The caller counts, since the prompt's marks are written from a subshell.
__tagent_mark() {
  \command printf '\033]7770;%s;%s;%s;%s;%s\007' "$__tagent_nonce" "$1" "$2" "${3-}" "$__tagent_nonce" >"${TAGENT_TTY:-/dev/tty}"
}

# The hooks pass $? on to the next command.
__tagent_run() {
  \set -- "$?"
  __tagent_unexported __tagent_load
  case $__tagent_command in ?*) __tagent_mark "$((__tagent_count += 1))" run ;; esac
  \return "$1"
}

__tagent_load() {
  __tagent_command= __tagent_status=
  if \test -n "$__tagent_directory"; then
    \command . "$__tagent_directory/command"
  else
    \command eval "$(__tagent_receive "$__tagent_count")"
    # BusyBox goes on saving lines to the file that it started with.
    \test -z "$__tagent_saved_history" || __tagent_forget
  fi
  # Under `set -e`, `eval` would end the shell for a harmless failure such as `false && x`. So let it succeed.
  # It would also fire BusyBox's ERR trap a second time.
  case $__tagent_command in
    '') ;;
    *trap*ERR*) __tagent_traps_errors=1 && __tagent_hide_status ;;
    *errexit* | *'set -'*) __tagent_hide_status ;;
    *) case $-${__tagent_traps_errors:+e} in *e*) __tagent_hide_status ;; esac ;;
  esac
}

__tagent_hide_status() {
  __tagent_command=$__tagent_command'

{ __tagent_status=$?; } 2>/dev/null'
}

__tagent_end() {
  __tagent_status=${__tagent_status:-$?}
  __tagent_mark "$((__tagent_count += 1))" end "$__tagent_status"
  if \test -z "$__tagent_directory" && __tagent_flush; then __tagent_mark "$((__tagent_count += 1))" unread; fi
  __tagent_install
}

__tagent_pass() {
  \return "$__tagent_status"
}

__tagent_done() {
  if \test -n "$__tagent_directory" && \test -e "$__tagent_directory/discard" && /bin/sh "$__tagent_directory/discard"; then
    __tagent_mark "$((__tagent_count - 2))" unread
  fi
  __tagent_mark "$((__tagent_count - 1))" 'done' "$1;$PWD"
  __tagent_mark "$__tagent_count" prompt "$$;none;"
  \return "$1"
}

# The prompt is the only hook that these shells have. This runs again after each handed-over command, which may have
# set PS1. The first expansion only counts; the second does nothing in a child shell that inherits PS1.
__tagent_install() {
  case ${PS1-} in
    *__tagent_done*) ;;
    *) PS1='${__tagent_nothing#$((__tagent_count += 3))}$({ __tagent_done "$?"; } 2>/dev/null)'${PS1-} ;;
  esac
}

# What the trigger evaluates. The braces keep `set -x` quiet.
__tagent='{ __tagent_run && \:; } 2>/dev/null; \eval "$__tagent_command"; { __tagent_end; } 2>/dev/null'
__tagent_nothing= __tagent_status=0

if \test "$__tagent_startup" != none; then
  if \test -n "${__tagent_env+set}"; then ENV=$__tagent_env; else \unset ENV; fi
  if \test -r "${ENV-}"; then \. "$ENV"; fi
fi

if \test -n "$__tagent_directory"; then HISTFILE=$__tagent_directory/history; else \unset HISTFILE; fi
__tagent_install
