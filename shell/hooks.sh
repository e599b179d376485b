# tagent's hooks for POSIX shells such as dash and BusyBox ash, loaded through ENV. tagent first sets the variables that
# are listed at the top of hooks.bash, and __tagent_hooks to the text of this file. These shells cannot turn aliases
# off, so a backslash before each command's name keeps them out.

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

# The caller gives the count as $1, since the prompt's marks are written from a subshell, which cannot advance it.
__tagent_mark() {
  \command printf '\033]7770;%s;%s;%s;%s;%s\007' "$__tagent_nonce" "$1" "$2" "${3-}" "$__tagent_nonce" >"${TAGENT_TTY:-/dev/tty}"
}

__tagent_announce() {
  __tagent_mark "$((__tagent_count += 1))" "$@"
}

. ./errexit.sh

__tagent_interrupt() {
  __tagent_read_traps
  __tagent_int_trap=$__tagent_traps
  \trap - INT
  \kill -INT "$$"
  \:
}

# dash lists no traps in a subshell, so the list goes through the pipe of a here-document. Only Linux can write to that.
__tagent_read_traps() {
  __tagent_traps=
  {
    \command trap >/dev/fd/9 || \return 0
    while IFS= \read -r __tagent_line; do __tagent_traps=$__tagent_traps$__tagent_line'
'; done <&9
  } 2>/dev/null 9<<END
END
}

# Prints a script that gives a new shell the state of this one. These shells cannot print their functions, so only those
# of the hooks and of the user's startup file come back. The variables are assigned again after that file has run, as
# far as the first one that the file has made read-only.
__tagent_state() {
  \command printf '%s\n' 'exec 9<&-; unset ENV; __tagent_assign() {'
  \set
  \command printf '%s\n' '}; __tagent_assign; test ! -r "${ENV-}" || command . "$ENV" </dev/null >/dev/null 2>&1' \
    '\set +aeu; \unalias -a; \command eval __tagent_assign 2>/dev/null; OLDPWD=${OLDPWD-} \command cd "$PWD"' \
    '__tagent_file= __tagent_startup=restart; \eval "$__tagent_hooks"; \eval "$__tagent_saved_traps"; {'
  \export -p | \command -p sed -n 's/^export \([A-Za-z_0-9]*\).*/command export \1/p'
  \readonly -p | \command -p sed -n 's/^readonly \([A-Za-z_0-9]*\).*/command readonly \1/p'
  \alias | \command -p sed "s/^[^ =']*='/alias &/"
  \set +o | \command -p grep -v -e interactive -e monitor -e stdin
  \command printf '%s\n' '} 2>/dev/null; __tagent_pass'
}

__tagent_restart() {
  \trap -- "$__tagent_exit_action" EXIT
  __tagent_read_traps
  __tagent_saved_traps=$__tagent_traps
  __tagent_open_state 9 || \return 0
  \export ENV=/dev/fd/9
  case $0 in *sh) \command -v "${0#-}" >/dev/null && \exec "${0#-}" ;; esac
  \exec /bin/sh
}

# Tidies up after a command that was cut short. No hook runs in the shell itself then, so the prompt's subshell asks for
# this with a signal.
__tagent_tidy() {
  if __tagent_is_trap_due "$-"; then __tagent_trap -- "$__tagent_earlier_action" EXIT; fi
  __tagent_restore_options
  \eval "${__tagent_int_trap-}"
  __tagent_int_trap=
}

# The hooks pass $? on to the next command.
__tagent_run() {
  case $?:$__tagent_failure in 130:?*) \set -- "$__tagent_failure" ;; *) \set -- "$?" ;; esac
  __tagent_tidy
  __tagent_failure=
  __tagent_unexported __tagent_load
  \unset __tagent_exits
  case $__tagent_command in ?*) __tagent_note_options; __tagent_announce run ;; esac
  \return "$1"
}

__tagent_load() {
  __tagent_command= __tagent_status= __tagent_flags=
  if \test -n "$__tagent_directory"; then
    \command . "$__tagent_directory/command"
  else
    \command eval "$(__tagent_receive "$__tagent_count")"
    # BusyBox goes on saving lines to the file that it started with.
    \test -z "$__tagent_saved_history" || __tagent_forget
  fi
  __tagent_repeat_exit "${__tagent_exits+1}"
  # Under `set -e`, `eval` would end the shell for a harmless failure such as `false && x`. So let it succeed.
  # It would also fire BusyBox's ERR trap a second time.
  case $__tagent_command in
    '') ;;
    *trap*ERR*) __tagent_traps_errors=1 && __tagent_hide_status ;;
    *errexit* | *'set -'* | *'. '*) __tagent_hide_status ;;
    *) case $-${__tagent_traps_errors:+e} in *e*) __tagent_hide_status ;; esac ;;
  esac
}

__tagent_hide_status() {
  __tagent_command=$__tagent_command'

{ __tagent_status=$?; } 2>/dev/null'
}

__tagent_end() {
  __tagent_status=${__tagent_status:-$?}
  __tagent_end_script "$__tagent_status"
  \test -n "$__tagent_failure" || __tagent_restore_options
  __tagent_announce end "$__tagent_status"
  if \test -z "$__tagent_directory" && __tagent_flush; then __tagent_announce unread; fi
  __tagent_install
}

__tagent_done() {
  if __tagent_is_trap_due "$__tagent_flags"; then __tagent_run_exit_trap "$1"; fi
  \test -z "$__tagent_options${__tagent_int_trap-}" || \kill -URG "$$"
  if \test -n "$__tagent_directory" && \test -e "$__tagent_directory/discard" && /bin/sh "$__tagent_directory/discard"; then
    __tagent_mark "$((__tagent_count - 2))" unread
  fi
  __tagent_mark "$((__tagent_count - 1))" 'done' "$1;$PWD"
  __tagent_mark "$__tagent_count" prompt "$$;none;"
  \return "$1"
}

# Puts the hook into PS1, since the prompt is the only hook that these shells have. This runs again after each staged
# command, which may have set PS1. The first expansion advances the count, and notes the options, since BusyBox turns
# errexit off in the second. The second calls the hook, and does nothing in a child shell that inherits PS1.
__tagent_install() {
  case ${PS1-} in
    *__tagent_done*) ;;
    *) PS1='${__tagent_nothing#$((__tagent_count += 3))${__tagent_flags:=$-}}$({ __tagent_done "$?"; } 2>/dev/null)'${PS1-} ;;
  esac
}

# What the trigger evaluates. The braces keep `set -x` quiet.
__tagent='{ __tagent_run && \:; } 2>/dev/null; \eval "$__tagent_command"; { __tagent_end; } 2>/dev/null'
__tagent_nothing= __tagent_status=${__tagent_status:-0}

. ./env.sh

__tagent_read_traps
__tagent_guard "$__tagent_traps"
\trap '{ __tagent_tidy; } 2>/dev/null' URG

if \test -n "$__tagent_directory"; then HISTFILE=$__tagent_directory/history; else \unset HISTFILE; fi
__tagent_install
