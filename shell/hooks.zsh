# tagent's hooks for zsh, loaded as .zshenv. tagent puts the same lines in front as for bash, and __tagent_zdotdir if
# the user has a ZDOTDIR.

__tagent_mark() {
  builtin printf '\033]7770;%s;%s;%s;%s;%s\a' $__tagent_nonce $((++__tagent_count)) "$1" "${2-}" $__tagent_nonce >/dev/tty
}

# The hooks pass $? on to the next command.
__tagent_run() {
  local code=$? errexit=${${-//[^e]}:+errexit}
  emulate -L zsh
  builtin source $__tagent_directory/command
  builtin print -rs -- $__tagent_command
  # Under `set -e`, `eval` would end the shell for a harmless failure such as `false && x`. So let it succeed.
  __tagent_status=
  [[ $errexit$__tagent_command != *(err(_|)exit|'set -')* ]] || __tagent_command+=$'\n\n{ __tagent_status=$? } 2>/dev/null'
  __tagent_mark run
  __tagent_sign_eol
  return code
}

__tagent_end() {
  __tagent_status=${__tagent_status:-$?}
  __tagent_mark end $__tagent_status
  __tagent_install
}

__tagent_pass() { return __tagent_status }

__tagent_done() {
  local code=$?
  emulate -L zsh
  [[ ! -e $__tagent_directory/discard ]] || /bin/sh $__tagent_directory/discard
  __tagent_mark done "$code;$PWD"
}

__tagent_typed() {
  __tagent_mark typed
  __tagent_sign_eol
}

# For a missing final newline, zsh prints PROMPT_EOL_MARK before any hook runs. A mark in front keeps it out of the output.
__tagent_sign_eol() {
  emulate -L zsh
  [[ ${PROMPT_EOL_MARK-} == *$__tagent_nonce* ]] || __tagent_eol=${PROMPT_EOL_MARK-%B%S%#%s%b}
  local mark=$'\e'"]7770;$__tagent_nonce;$((++__tagent_count));end;;$__tagent_nonce"$'\a'
  typeset -g +x PROMPT_EOL_MARK="%{$mark%}${__tagent_eol-}"
}

__tagent_ready() {
  __tagent_mark ready
  __tagent_sign_eol
}

__tagent_keep_in_history() { [[ -o errexit || $1 != *'eval "$__tagent"'* ]] }

# Runs again after each handed-over command, which may have overwritten the hook arrays.
__tagent_install() {
  emulate -L zsh
  typeset -ga precmd_functions preexec_functions zshaddhistory_functions
  precmd_functions=(__tagent_done ${precmd_functions:#__tagent_done})
  preexec_functions=(${preexec_functions:#__tagent_typed} __tagent_typed)
  zshaddhistory_functions=(${zshaddhistory_functions:#__tagent_keep_in_history} __tagent_keep_in_history)
}

# Runs once the user's startup files have.
__tagent_start() {
  emulate -L zsh
  precmd_functions=(${precmd_functions:#__tagent_start})
  (( ${+__tagent_started} )) && return
  __tagent_started=1
  HISTFILE=$__tagent_directory/history
  __tagent_install
  { autoload -Uz add-zle-hook-widget && add-zle-hook-widget line-init __tagent_ready } 2>/dev/null
  __tagent_done
}

# What tagent has the shell evaluate, at top level so that `typeset` is global. The braces keep `set -x` quiet.
__tagent='{ __tagent_run && : } 2>/dev/null; builtin eval -- "$__tagent_command"; { __tagent_end } 2>/dev/null'
__tagent_status=0

# A startup file may overwrite the array, and a static build may lack the module: either way suffices.
precmd_functions+=(__tagent_start)
zmodload zsh/sched 2>/dev/null && sched +0 __tagent_start

if [[ ${ZDOTDIR-} == $__tagent_directory ]]; then
  if (( ${+__tagent_zdotdir} )); then ZDOTDIR=$__tagent_zdotdir; else unset ZDOTDIR; fi
  if [[ $__tagent_startup == none ]]; then
    unsetopt rcs
  elif [[ -r ${ZDOTDIR:-$HOME}/.zshenv ]]; then
    source "${ZDOTDIR:-$HOME}/.zshenv"
  fi
fi
