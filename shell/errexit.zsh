# Keeps `set -e` from ending zsh. hooks.zsh includes this file.
#
# Under errexit, an unset variable or Ctrl+C ends zsh before any trap runs. So `set` becomes a function that turns errexit
# off again, and TRAPZERR stops the command instead: that trap runs for exactly the failures that errexit acts on.
# Meanwhile the option csh_junkie_history records that errexit is wanted. It changes nothing in a running command, and
# `emulate` and `local_options` reset it just as they reset errexit.
#
# A command that would notice the difference keeps the real option. TRAPZERR then turns it off just in time.
#
# The traps are functions, since a trap that is a string would change $pipestatus.

# Runs before each command, typed or staged. $1 is the command's text.
__tagent_guard() {
  builtin unsetopt local_options
  [[ ! -o errexit ]] || { __tagent_has_errexit=1; builtin unsetopt errexit; }
  __tagent_failure= __tagent_unpassed= __tagent_history_option=no_csh_junkie_history
  [[ ! -o csh_junkie_history ]] || __tagent_history_option=csh_junkie_history
  builtin unsetopt csh_junkie_history
  # Under allexport, a long text would make the environment too large for any program.
  () { emulate -L zsh; typeset -g +x __tagent_text=$1; } "$1"
  [[ -z $__tagent_has_errexit ]] || { builtin setopt errexit; builtin eval "$__tagent_after_set"; }
  __tagent_wrap "$1"
}

# Wraps the built-ins, but only if the command may turn errexit on, perhaps through a function defined earlier.
__tagent_wrap() {
  emulate -L zsh
  local name names text=" ${1:l}"
  [[ $text != *(set[[:blank:]]-|err(_|)exit)* ]] || __tagent_wraps_set=1
  [[ -z $__tagent_wraps_set$__tagent_has_errexit && $text != *(source|[^[:alnum:]./].)[[:blank:]]* ]] || names=set
  [[ $text != *err(_|)exit* ]] || names='set setopt unsetopt'
  (( ${+functions} )) || return 0
  for name in ${=names}; do
    (( ${+functions[$name]} )) || functions[$name]=${__tagent_wrapper//NAME/$name}
  done
}

# The wrapper runs the built-in from an EXIT trap, since that runs in the caller's scope. Inside another trap, an EXIT
# trap does not run, so there the built-in is called directly.
__tagent_wrapper='if { [[ $ZSH_EVAL_CONTEXT${funcstack[*]} == *[tT][rR][aA][pP]* ]] && __tagent_is_in_trap; } 2>/dev/null
then \builtin NAME "$@"
else { \builtin emulate -L zsh; \builtin trap "{ $__tagent_before_set; } 2>/dev/null
  { \builtin NAME ${(j: :)${(@qqqq)@}} || \:; } always { { $__tagent_after_set; } 2>/dev/null; }" EXIT; } 2>/dev/null
fi'
__tagent_before_set='[[ ! -o csh_junkie_history ]] || \builtin setopt errexit no_csh_junkie_history'
__tagent_after_set='if [[ -o errexit ]] && __tagent_can_stand_in; then \builtin setopt no_errexit csh_junkie_history; fi'

__tagent_is_in_trap() {
  emulate -L zsh
  [[ :$ZSH_EVAL_CONTEXT: == *:trap:* || -n ${(M)funcstack:#TRAP*} ]]
}

# Whether TRAPZERR can do the work of the real option. If not, TRAPINT keeps Ctrl+C from ending the shell.
__tagent_can_stand_in() {
  __tagent_watch && ! __tagent_needs_option && return
  emulate -L zsh
  unsetopt local_traps
  (( ZSH_SUBSHELL == 0 )) && __tagent_read_trap INT && [[ -z $__tagent_setter ]] || return 1
  TRAPINT() {
    [[ ! -o errexit || -z $__tagent_history_option ]] || builtin setopt no_local_options no_errexit csh_junkie_history
    return 130
  }
  return 1
}

# Whether the command may read the option. The functions that it names and the scripts that it sources count too, if they
# may save the option and restore it.
__tagent_needs_option() {
  emulate -L zsh
  local reads='*([^$]$-|${-|-o err(_|)exit|options\[err)*' texts=(" $__tagent_text") seen=() at word last before file
  [[ ${(L)texts} != $~reads ]] || return 0
  for file in ${(u)${funcfiletrace%:*}}; do [[ ! -f $file ]] || texts+=("$(<$file)"); done
  for ((at = 1; at <= $#texts; at++)); do
    last=
    for word in ${(Z+C+)texts[at]}; do
      if [[ $last == (\\|)(source|.) && $before == ([\;\&\|\{\(\)]*|if|then|else|do|builtin|) ]]; then
        # A script that cannot be found yet may do anything.
        [[ $word != *[\(\`\[=?]* ]] && file=${${(Q)${(e)word}}/#\~\//$HOME/} && [[ -f $file ]] || return 0
        [[ ${seen[(Ie)$file]} != 0 ]] || seen+=($file) texts+=("$(<$file)")
      elif [[ ${functions[$word]-__tagent_} != *__tagent_* && ${seen[(Ie)$word]} == 0 ]]; then
        seen+=($word) texts+=("${functions[$word]}")
      fi
      before=$last last=$word
    done
  done
  [[ ${(L)texts} == $~reads && $texts == *(set +|setopt)* ]]
}

# Keeps tagent's TRAPZERR in place for the rest of the command, which may set its own trap. That needs TRAPDEBUG, so
# this fails if the user has a DEBUG trap. It also fails in a subshell, which errexit may end.
__tagent_watch() {
  emulate -L zsh
  (( ZSH_SUBSHELL == 0 )) || return 1
  [[ ${functions[TRAPDEBUG]} != *__tagent_* ]] || return 0
  __tagent_catch && (( ! ${+functions[TRAPDEBUG]} )) && [[ -z $__tagent_debug_action ]] || return 1
  unsetopt local_traps
  __tagent_has_let_pass= __tagent_script_depth=0 __tagent_has_unset=0
  TRAPDEBUG() {
    {
      if __tagent_has_missed $? $- && __tagent_is_strict && __tagent_abandon; then
        { : } always { TRY_BLOCK_INTERRUPT=1 }
      fi
      [[ -z $__tagent_may_have_trapped ]] || __tagent_catch
      __tagent_may_have_trapped= __tagent_has_let_pass=
      [[ $ZSH_DEBUG_CMD != *[tT][rR][aA][pP]* ]] || __tagent_may_have_trapped=1
    } 2>/dev/null
  }
}

# Whether TRAPZERR has missed a failure. It runs once for each, so it misses a function whose last command failed while
# errexit was off, and a sourced script or an `eval` that an error has ended. `source` then gives 126. `eval` gives 1,
# as for any failure, so each command in it is searched for an unset variable beforehand. $1 is the last status, and $2
# is the options.
__tagent_has_missed() {
  emulate -L zsh
  local before=$__tagent_script_depth had_unset=$__tagent_has_unset
  __tagent_script_depth=${#${(M)${(s.:.)ZSH_EVAL_CONTEXT}:#(file|eval)}} __tagent_stopping=$1 __tagent_has_unset=0
  [[ $2 != *u* || $ZSH_EVAL_CONTEXT != *eval* ]] || ! __tagent_names_unset || __tagent_has_unset=1
  [[ $ZSH_DEBUG_CMD != case*__tagent_(finish|has_gone_on)* ]] || return 1
  (( $1 != 0 && ${#__tagent_has_let_pass} || ($1 == 126 || $1 == 1 && had_unset) && __tagent_script_depth < before ))
}

# Whether the command that is about to run has `$name` or `${name}` for a variable that is not set.
__tagent_names_unset() {
  emulate -L zsh -o extended_glob
  local __tagent_part
  for __tagent_part in ${${(@s:$:)${:-x ${${(z)ZSH_DEBUG_CMD}:#*(\'|\\\$)*}}}[2,-1]}; do
    [[ $__tagent_part != \{[[:IDENT:]]##\}* ]] || __tagent_part=${__tagent_part#\{}
    __tagent_part=${__tagent_part%%[^[:IDENT:]]*}
    [[ $__tagent_part != [[:alpha:]_]* || ${(P)+__tagent_part} == 1 ]] || return 0
  done
  return 1
}

# Puts the user's action for a failure, if there is one, inside tagent's TRAPZERR.
__tagent_catch() {
  emulate -L zsh
  setopt no_local_traps no_aliases
  zmodload -F zsh/parameter p:functions p:funcstack || return
  local name=TRAPZERR action words=(${(z)"$(trap)"}) at
  (( ! ${+functions[TRAPERR]} )) || name=TRAPERR
  action=${functions[$name]} __tagent_debug_action=
  for at in {4..$(($#words + 4))}; do
    [[ $words[at-3] == trap && $words[at-2] == -- ]] || continue
    [[ $words[at] != (ERR|ZERR) ]] || action="builtin eval -- $words[at-1]"
    [[ $words[at] != DEBUG ]] || __tagent_debug_action=$words[at-1]
  done
  [[ $action == *__tagent_failing* ]] || functions[$name]="{ __tagent_failing && :; } 2>/dev/null
    { $action
    } always {
      { __tagent_is_strict && builtin unsetopt errexit local_options && __tagent_abandon && TRY_BLOCK_INTERRUPT=1; } 2>/dev/null
    }"
}

# If TRAPDEBUG runs right after TRAPZERR, zsh 5.9 runs the user's EXIT trap too. So TRAPDEBUG is removed until the next
# `set -e`, unless errexit is off only inside the function that has failed.
__tagent_failing() {
  __tagent_stopping=$?
  if [[ -o local_options ]] && ! __tagent_is_strict; then __tagent_has_let_pass=1; else __tagent_remove TRAPDEBUG; fi
  return $__tagent_stopping
}

__tagent_is_strict() {
  [[ -o errexit || ( -o csh_junkie_history && -n $__tagent_history_option ) ]]
}

# Succeeds if the command is to be interrupted. A prompt hook or a startup file goes on after its failure.
__tagent_abandon() {
  (( ZSH_SUBSHELL == 0 )) || builtin exit $__tagent_stopping
  [[ -n $__tagent_history_option ]] || __tagent_has_errexit=1
  [[ -n $__tagent_history_option && $ZSH_EVAL_CONTEXT == toplevel* ]] || return 1
  __tagent_remove TRAPDEBUG
  __tagent_failure=$__tagent_stopping __tagent_status=$__tagent_stopping
  if [[ -n $__tagent_options ]]; then __tagent_run_exit_trap; else __tagent_report_end; fi
  return 0
}

# Runs after each command. At the prompt, only a variable records that errexit is wanted.
__tagent_restore_options() {
  builtin unsetopt local_options
  __tagent_close
  local is_on=
  if [[ -n $__tagent_history_option ]]; then
    [[ ! -o csh_junkie_history && ! -o errexit ]] || is_on=1
    builtin setopt $__tagent_history_option
    __tagent_remove TRAPDEBUG TRAPINT set setopt unsetopt
    if [[ -n $__tagent_options ]]; then
      [[ -n $is_on$__tagent_failure ]] || __tagent_has_errexit=
      [[ $__tagent_options == *u* ]] || builtin setopt unset
    else
      [[ -z $__tagent_failure ]] && __tagent_has_errexit=$is_on || __tagent_has_errexit=
    fi
  elif [[ -o errexit ]]; then
    __tagent_has_errexit=1
  fi
  builtin unsetopt errexit
  __tagent_options= __tagent_history_option=
}

# Removes each of the named functions, if tagent defined it.
__tagent_remove() {
  emulate -L zsh
  unsetopt local_traps
  local name
  for name in $@; do
    [[ ${functions[$name]} != *__tagent_* ]] || unfunction $name
  done
}

__tagent_options= __tagent_failure= __tagent_has_errexit= __tagent_history_option= __tagent_wraps_set=
__tagent_may_have_trapped= __tagent_debug_action= __tagent_stopping= __tagent_has_let_pass= __tagent_script_depth=0
