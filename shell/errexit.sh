# Keeps `set -e` from ending bash, dash or BusyBox ash. hooks.bash and hooks.sh include this file, and each defines
# __tagent_announce, __tagent_end, __tagent_interrupt, __tagent_state and __tagent_restart for it.
#
# A failure first reaches the ERR trap, which turns errexit off and interrupts the command, as Ctrl+C would. dash has no
# ERR trap, and bash skips it for an error in an expansion, such as an unset variable. Then the EXIT trap is all that runs,
# and a shell cannot return from that trap. So it starts itself again in the same process, from a script of its state.

# The user's own action for either trap goes between these texts.
__tagent_on_exit='{ __tagent_exiting && \:; } 2>/dev/null; '
__tagent_on_error='{ __tagent_failing && \:; } 2>/dev/null; '
__tagent_after_error='
{ __tagent_abandon "${_-}"; } 2>/dev/null'

# Installs the EXIT and ERR traps. $1 is the commands that set the user's own traps again.
__tagent_guard() {
  __tagent_error_action= __tagent_trap=__tagent_trap
  __tagent_trap - EXIT ERR 2>/dev/null || \:
  # An exported function carries these aliases' text to another shell, where it must mean the plain built-ins.
  \alias trap='"${__tagent_trap-trap}"'
  \alias exit >/dev/null 2>&1 || \alias exit='${__tagent_exits=} exit'
  \eval "$1"
}

# A shell with stopped jobs leaves only at the second `exit` in a row, and the hooks run between any two staged commands.
# So if $1 says that the last command's `exit` was refused, a staged `exit` runs twice.
__tagent_repeat_exit() {
  case $1:$__tagent_command in
    1:exit\ *[!0-9]*) ;;
    1:exit | 1:exit\ *) __tagent_command="$__tagent_command 2>/dev/null; $__tagent_command" ;;
  esac
}

# Stands in for `trap`, so that the user's actions join tagent's and do not replace them.
__tagent_trap() {
  case $#:${1-} in
    0: | *:-[lpP]*) __tagent_list_traps "$@"; \return ;;
    *:--) \shift ;;
  esac
  case $#:${1-} in 1:* | *:[0-9] | *:[0-9][0-9]) \set -- - "$@" ;; esac
  __tagent_action=${1-}
  \shift
  for __tagent_signal do
    case $__tagent_signal in
      0 | [Ee][Xx][Ii][Tt])
        __tagent_unwrap "$__tagent_on_exit" ''
        __tagent_exit_action=$__tagent_own
        \trap -- "$__tagent_on_exit$__tagent_own" EXIT
        ;;
      [Ee][Rr][Rr])
        __tagent_unwrap "$__tagent_on_error" "$__tagent_after_error"
        __tagent_error_action=$__tagent_own
        \command trap -- "$__tagent_on_error$__tagent_own$__tagent_after_error" ERR
        ;;
      RETURN | return)
        # The user's RETURN trap must not fire when one of tagent's functions returns.
        case $__tagent_action in
          - | *'in __tagent_*)'*) \trap -- "$__tagent_action" RETURN ;;
          *) \trap -- "case \${FUNCNAME-} in __tagent_*) ;; *) $__tagent_action"'
;; esac' RETURN ;;
        esac
        ;;
      *) \trap -- "$__tagent_action" "$__tagent_signal" ;;
    esac || \return
  done
}

# Lists the traps. Without errtrace, bash hides the ERR trap from a function, so that trap is printed separately.
__tagent_list_traps() {
  \trap "$@" || \return
  case ${BASH_VERSION:+bash}:${__tagent_error_action:+set}:$- in bash:set:*E*) ;; bash:set:*)
    case $#:$* in 0: | 1:-p | *ERR*) \command printf 'trap -- %q ERR\n' "$__tagent_error_action" ;; esac
  esac
}

# Sets __tagent_own to the user's part of the action, which may have come from a listing of the traps.
__tagent_unwrap() {
  __tagent_own=${__tagent_action#"$1"}
  __tagent_own=${__tagent_own%"$2"}
  case $__tagent_own in -) __tagent_own= ;; esac
}

# Notes the options and the EXIT trap before a staged command.
__tagent_note_options() {
  __tagent_options=-$- __tagent_earlier_action=$__tagent_exit_action
  # Functions inherit the ERR trap only under errtrace, which must not change when the user's own action runs.
  case $-:${__tagent_error_action:+E} in *E*) \return 0 ;; esac
  case $__tagent_command in *trap*ERR* | *errtrace* | *'set -E'* | *'set -'?E* | *'set -'??E*) \return 0 ;; esac
  if \command set -E; then __tagent_options=$__tagent_options+; fi
}

# Turns off the options that a staged command has turned on. Errexit comes back if it was on before, and only the
# failure turned it off.
__tagent_restore_options() {
  __tagent_stopping=
  case $__tagent_options in '') \return 0 ;; *+) \set +E ;; esac
  case $__tagent_options in *u*) ;; *) \set +u ;; esac
  case $__tagent_options in *e*) \test -z "$__tagent_failure" || \set -e ;; *) \set +e ;; esac
  __tagent_options=
}

# Whether an EXIT trap that a staged command has set should run now. It should if errexit has stopped the command, or if
# the command has turned errexit on, since it then counts as a script. $1 is the options in force.
__tagent_is_trap_due() {
  case $__tagent_exit_action in '' | "${__tagent_earlier_action-}") \return 1 ;; esac
  case $__tagent_options:$__tagent_failure:$1 in :* | *e*::*) \return 1 ;; *::*e* | *:?*:*) \return 0 ;; esac
  \return 1
}

# Runs the user's EXIT action in a subshell. $1 is the command's status. The caller tests the result, which disables
# errexit, except inside bash's `builtin eval` and another shell's substitution.
__tagent_run_exit_trap() {
  case ${BASH_VERSION-} in
    '') \: "$(__tagent_act "$1")" ;;
    *) (__tagent_act "$1") || \: ;;
  esac
}

__tagent_act() {
  \exec <"${TAGENT_TTY:-/dev/tty}" >"${TAGENT_TTY:-/dev/tty}" 2>&1
  __tagent_status=$1
  \set -e --
  __tagent_pass && \:
  ${BASH_VERSION:+"builtin"} eval "$__tagent_exit_action"
}

# Runs the command's EXIT trap if it is due, and puts the earlier trap back.
__tagent_end_script() {
  __tagent_is_trap_due "$-" || \return 0
  __tagent_run_exit_trap "$1"
  __tagent_trap -- "$__tagent_earlier_action" EXIT
}

__tagent_pass() {
  \return "$__tagent_status"
}

# Whether errexit is about to end the session's shell. A subshell is left to end.
__tagent_is_fatal() {
  case $-:$1 in *e*:[1-9]*) ;; *) \return 1 ;; esac
  \test "$(\exec "${__tagent_sh:-/bin/sh}" -c 'echo $PPID')" = "$$"
}

__tagent_failing() {
  \set -- "$?"
  if __tagent_is_fatal "$1"; then \set +e; __tagent_stopping=$1; fi
  \return "$1"
}

__tagent_report_failure() {
  __tagent_failure=$1 __tagent_status=$1 __tagent_stopping=
  __tagent_end
}

__tagent_abandon() {
  \test -n "$__tagent_stopping" || \return 0
  __tagent_report_failure "$__tagent_stopping"
  __tagent_interrupt
}

# Whether the user means to end the shell. The alias for `exit` sets a flag, and the command's text is searched for ways
# round that alias.
__tagent_is_meant_to_end() {
  case ${__tagent_exits+1}${__tagent_is_idle-} in *1*) \return 0 ;; esac
  case ${__tagent_options:+$__tagent_command} in *'builtin exit'* | *'command exit'* | *'\exit'* | *logout*) \return 0 ;; esac
  \return 1
}

__tagent_exiting() {
  \set -- "$?"
  if __tagent_is_meant_to_end || ! __tagent_is_fatal "$1"; then \return "$1"; fi
  \set +e
  # The failure may have come inside a command whose input or output is redirected.
  \test -t 0 || \exec <"${TAGENT_TTY:-/dev/tty}"
  \test -t 1 || \exec >"${TAGENT_TTY:-/dev/tty}"
  __tagent_report_failure "$1"
  __tagent_revive
  \return "$1"
}

__tagent_revive() {
  __tagent_announce restarted
  __tagent_restart 2>&1
}

# Opens the state script on descriptor $1. The state holds the nonce, so it must not go through the environment.
__tagent_open_state() {
  \eval "\\exec $1"'<<END
$(__tagent_state)
END'
  \test -r "/dev/fd/$1"
}

__tagent_options=${__tagent_options-} __tagent_stopping= __tagent_failure=${__tagent_failure-}
