# tagent's hooks for zsh, loaded as .zshenv. tagent first sets the variables that are listed at the top of hooks.bash,
# and __tagent_zdotdir if the user has a ZDOTDIR. The functions are called under whatever options the user has set,
# `emulate sh` among them.

# In a shell that is hooked late, the user's aliases and `allexport` are already in force.
[[ -o aliases ]] && __tagent_aliases=aliases || __tagent_aliases=no_aliases
\builtin setopt no_aliases
builtin typeset -g +x __tagent_nonce
[[ -z $__tagent_file ]] || command -p rm -f -- "$__tagent_file"
if [[ -n ${__tagent_witness-} ]] && builtin zmodload -F zsh/system +b:sysopen 2>/dev/null; then
  builtin sysopen -r -o cloexec -u __tagent_witness "$__tagent_directory"
fi

__tagent_mark() {
  builtin printf '\033]7770;%s;%s;%s;%s;%s\a' $__tagent_nonce $((++__tagent_count)) "$1" "${2-}" $__tagent_nonce >"${TAGENT_TTY:-/dev/tty}"
}

. ./errexit.zsh
. ./exit-trap.zsh
. ./carry-over.sh
. ./top-level.zsh

# The hooks pass $? on to the next command.
__tagent_run() {
  local code=${__tagent_failure:-${__tagent_unpassed:-$?}}
  builtin unsetopt local_options
  __tagent_options=-$-
  __tagent_load $code
  __tagent_guard "$__tagent_command"
  __tagent_frame
  return $code
}

__tagent_load() {
  emulate -L zsh
  typeset -g +x __tagent_command= __tagent_status=
  if [[ -n $__tagent_directory ]]; then
    # `source` would make zsh forget that it has just refused an `exit` because of its jobs.
    builtin eval -- "$(<$__tagent_directory/command)"
  else
    builtin eval -- "$(__tagent_receive $__tagent_prompted)"
  fi
  [[ -n $__tagent_command ]] || return 0
  builtin print -rs -- $__tagent_command
  __tagent_carry_over $1
  __tagent_mark run
  __tagent_sign_eol
}

__tagent_end() {
  builtin unsetopt local_options
  __tagent_unpassed=
  __tagent_restore_options
  __tagent_report_end
}

__tagent_report_end() {
  typeset -g +x __tagent_word __tagent_has_ended=1
  __tagent_mark end $__tagent_status
  if [[ -z $__tagent_directory ]] && __tagent_flush; then __tagent_mark unread; fi
  __tagent_install
}

__tagent_pass() {
  return $__tagent_status
}

__tagent_done() {
  __tagent_last=(${__tagent_unpassed:-$?} "$_" "${pipestatus[*]-0}")
  emulate -L zsh
  local code=$__tagent_last[1]
  [[ -n $__tagent_has_ended ]] || typeset -g +x __tagent_word=$__tagent_last[2] __tagent_pipes=$__tagent_last[3]
  __tagent_has_ended=
  if [[ -n $__tagent_directory && -e $__tagent_directory/discard ]] && /bin/sh $__tagent_directory/discard; then
    __tagent_mark unread
  fi
  __tagent_mark done "$code;$PWD"
  __tagent_announced=
}

# Runs after the user's own prompt hooks.
__tagent_prompt() {
  emulate -L zsh
  local editor=none
  [[ -o zle ]] && __tagent_bind 2>/dev/null && editor=keys
  __tagent_mark prompt "$$;$editor;;names"
  typeset -g __tagent_announced=1 __tagent_prompted=$__tagent_count
  __tagent_sign_eol
}

# Ctrl+^ 1 replaces the line with the trigger and runs it. Ctrl+^ 2 empties the line and says so. They work in every
# keymap, and none of the user's widgets is involved.
__tagent_bind() {
  local map
  zle -N __tagent_run_key && zle -N __tagent_clear_key || return
  for map in main emacs viins vicmd; do
    bindkey -M $map '^^1' __tagent_run_key '^^2' __tagent_clear_key
  done
  # After an operator such as `d`, a widget is taken for a motion, and one that empties the line crashes zsh.
  bindkey -M viopp '^^1' vi-cmd-mode '^^2' vi-cmd-mode
  return 0
}

__tagent_run_key() {
  [[ $CONTEXT == start ]] || return 0
  BUFFER=$__tagent_trigger
  __tagent_mark typed
  zle .accept-line
}

__tagent_clear_key() {
  [[ $CONTEXT == start ]] || return 0
  BUFFER=
  zle -R
  __tagent_mark cleared
}

# $1 is the line as it was typed, unless the history is off. $3 has its aliases expanded.
__tagent_typed() {
  local line="${1:-${3-}}"
  __tagent_mark typed "${line:0:8000}"
  __tagent_sign_eol
  builtin unsetopt local_options
  [[ $line == *'$~__tagent;'* ]] || __tagent_guard "$line"
}

# For a missing final newline, zsh prints PROMPT_EOL_MARK before any hook runs. A mark in front keeps it out of the output.
__tagent_sign_eol() {
  emulate -L zsh
  [[ ${PROMPT_EOL_MARK-} == *$__tagent_nonce* ]] || __tagent_eol=${PROMPT_EOL_MARK-%B%S%#%s%b}
  local mark=$'\e'"]7770;$__tagent_nonce;$((++__tagent_count));end;;$__tagent_nonce"$'\a'
  typeset -g +x PROMPT_EOL_MARK="%{$mark%}${__tagent_eol-}"
}

# The line editor also starts for the rest of an unfinished command, and for `vared`.
__tagent_ready() {
  emulate -L zsh
  case $CONTEXT in
    start)
      # An error in one of the user's hooks keeps the later ones from running.
      [[ -n $__tagent_announced ]] || __tagent_prompt
      __tagent_mark ready
      ;;
    cont) __tagent_mark more ;;
  esac
  __tagent_sign_eol
}

__tagent_keep_in_history() {
  [[ $1 != *'$~__tagent;'* ]]
}

# Runs again after each staged command, which may have overwritten the hook arrays.
__tagent_install() {
  emulate -L zsh
  typeset -ga precmd_functions preexec_functions zshaddhistory_functions
  precmd_functions=(
    __tagent_done __tagent_restore_options ${precmd_functions:#__tagent_(done|restore_options|prompt)} __tagent_prompt
  )
  preexec_functions=(${preexec_functions:#__tagent_typed} __tagent_typed)
  zshaddhistory_functions=(${zshaddhistory_functions:#__tagent_keep_in_history} __tagent_keep_in_history)
}

# Runs once, after the user's startup files.
__tagent_start() {
  emulate -L zsh
  precmd_functions=(${precmd_functions:#__tagent_start})
  (( ${+__tagent_started} )) && return
  typeset -g __tagent_started=1
  if [[ -n $__tagent_directory ]]; then
    HISTFILE=$__tagent_directory/history
  else
    # zsh cannot delete the lines that entered it from its list, so it gets a new list, which is never saved.
    unset HISTFILE
    fc -p '' $HISTSIZE 0
    [[ ! -r $__tagent_saved_history ]] || fc -R $__tagent_saved_history
  fi
  __tagent_install
  { autoload -Uz add-zle-hook-widget && add-zle-hook-widget line-init __tagent_ready; } 2>/dev/null
  __tagent_done
}

# Scheduled commands run after all the prompt hooks. They also run while a startup file asks something with `vared`.
__tagent_first_prompt() {
  [[ $ZSH_EVAL_CONTEXT == *file* ]] && { sched +1 __tagent_first_prompt; return 0; }
  [[ -z $__tagent_announced ]] || return 0
  __tagent_start
  __tagent_prompt
}

__tagent_status=0 __tagent_announced= __tagent_eol= __tagent_has_ended= __tagent_last=()
__tagent_catch 2>/dev/null

# Start in two ways, of which either suffices: a startup file may overwrite the array, and a static build may lack
# `sched`.
precmd_functions+=(__tagent_start __tagent_restore_options)
zmodload zsh/sched 2>/dev/null && sched +0 __tagent_first_prompt

# Parsed as a whole before aliases are on again.
{
  builtin setopt $__tagent_aliases
  if [[ -n $__tagent_directory && ${ZDOTDIR-} == "$__tagent_directory" ]]; then
    if (( ${+__tagent_zdotdir} )); then ZDOTDIR=$__tagent_zdotdir; else unset ZDOTDIR; fi
    if [[ $__tagent_startup == none ]]; then
      unsetopt rcs
    elif [[ -r ${ZDOTDIR:-$HOME}/.zshenv ]]; then
      source "${ZDOTDIR:-$HOME}/.zshenv"
    fi
  fi
}
