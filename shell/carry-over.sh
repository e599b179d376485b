# `eval` overwrites $_ and the statuses of the last pipeline. So a line after the staged command saves them, and a
# command that reads one gets it put back first. hooks.bash and hooks.zsh include this file.
# __tagent_pipes is empty if nothing was saved. For bash, tagent sets __tagent_is_closed if the command can take that line.
# zsh adds a line of its own: see top-level.zsh.

# Adds the saving and the restoring to __tagent_command. $1 is the last status, which must be left as it is.
__tagent_carry_over() {
  local before= open='(__tagent_return ' close=') 2>/dev/null' word=' "$__tagent_word"; } 2>/dev/null'
  if [[ $__tagent_command == *'$_'* || $__tagent_command == *'${_'* ]] && [[ -n $__tagent_pipes ]]; then
    before="{ __tagent_return $1$word"
  fi
  # In zsh, braces around the pipeline would leave one status.
  if [[ $__tagent_command == *PIPESTATUS* || $__tagent_command == *pipestatus* ]] && [[ $__tagent_pipes == *[!0-9]* ]]; then
    [[ -z $before ]] || before="{ __tagent_return 0$word; "
    before+=$open${__tagent_pipes//[!0-9]/$close | $open}$close
  fi
  # A status that is tested does not trigger errexit.
  [[ -z $before || $1 == 0 ]] || before+=' && \:'
  [[ -z $before ]] || __tagent_command="$before; $__tagent_command"
  if [[ -n $__tagent_is_closed && $- != *[xv]* ]]; then
    __tagent_command+=$'\n__tagent_status=$? __tagent_word=$_ __tagent_pipes=${PIPESTATUS[*]-0}\n'
  fi
  __tagent_is_closed= __tagent_pipes=
}

__tagent_return() {
  return "$1"
}

__tagent_word= __tagent_pipes= __tagent_is_closed=
