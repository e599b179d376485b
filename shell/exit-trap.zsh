# A staged command counts as a script if errexit has stopped it, or if it has turned errexit on. An EXIT trap that it
# has set runs when it ends, and the earlier trap comes back. hooks.zsh includes this file.

# zsh hides the EXIT trap from a function, except inside a trap. So this runs $1 as a trap, in its caller's scope.
# It does so only for a command that may use errexit, and it passes $? on.
__tagent_outside() {
  local code=$?
  emulate -L zsh
  [[ ${functions[set]} != *__tagent_* ]] || trap "$1" EXIT
  return $code
}

# Sets __tagent_action to the action for the signal $1, and __tagent_setter to a command that sets it again.
# A subshell would not list that trap, so the list goes through a temporary file. zsh 5.9 crashes if it cannot make the
# file for `=(…)`, so a here-string tries first.
__tagent_read_trap() {
  emulate -L zsh
  local words at TMPPREFIX=${__tagent_directory:-${TMPPREFIX:-/tmp/zsh}}${__tagent_directory:+/traps}
  eval ': <<<"" && () { builtin trap >|$1 && words=(${(z)"$(<$1)"}) } =(<<<"")' || return
  __tagent_action=${functions[TRAP$1]}
  __tagent_setter=${__tagent_action:+"functions[TRAP$1]=${(q)__tagent_action}"}
  for ((at = 4; at <= $#words; at++)); do
    [[ "$words[at-3] $words[at-2] $words[at]" != "trap -- $1" ]] ||
      __tagent_action=${(Q)words[at-1]} __tagent_setter="builtin $words[at-3,at]"
  done
}

__tagent_note_exit_trap() {
  __tagent_read_trap EXIT && __tagent_earlier_trap=${__tagent_setter:-builtin trap - EXIT} __tagent_has_run=
}

# Runs this scope's EXIT trap if the command has set it. A function that has failed may have a trap too. The earlier
# trap is put back even if it is still there, since zsh 5.9 may drop it when TRAPDEBUG stops a command.
__tagent_run_exit_trap() {
  [[ -n $__tagent_earlier_trap ]] && __tagent_read_trap EXIT && [[ -n $__tagent_action ]] || return 0
  __tagent_put_back=$__tagent_earlier_trap
  # The caller's status is tested, which disables errexit but not err_return.
  [[ $__tagent_setter == "$__tagent_earlier_trap" || $__tagent_setter == "$__tagent_has_run" ]] || (
    builtin setopt err_return
    () { __tagent_pass && :; builtin eval -- "$__tagent_action"; }
  ) <"${TAGENT_TTY:-/dev/tty}" >"${TAGENT_TTY:-/dev/tty}" 2>&1
  __tagent_has_run=$__tagent_setter
}

__tagent_end_script() {
  if [[ -n $__tagent_failure ]] || { [[ -z $__tagent_has_errexit ]] && __tagent_is_strict; }; then
    builtin setopt no_errexit csh_junkie_history
    __tagent_run_exit_trap
  fi
  __tagent_earlier_trap=
}

__tagent_earlier_trap= __tagent_has_run= __tagent_put_back= __tagent_action= __tagent_setter=
