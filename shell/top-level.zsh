# Runs a staged command so that its jobs are those of a typed one. hooks.zsh includes this file.
#
# While zsh runs a built-in, a function or a block that holds one, it keeps an entry for that in its job table. So under
# `eval` the first job would not be %1, `bg` would make the `eval` the current job, and Ctrl+Z would suspend the `eval`.
#
# The glob qualifier `e` also evaluates text in the current shell, and a loop with no body needs no entry. So
# `for _ in /(#qNe[text].); { ; }` takes the place of `eval text`. The pattern matches nothing, since `/` is no plain file.
# An empty `case` needs no entry either, and `set -x` does not trace it, so it serves for assignments and calls.

# The trigger calls this first. It sets the options that the qualifier needs, and saves the two variables that the
# qualifier overwrites. It passes $? on.
__tagent_open() {
  {
    local code=$? option
    builtin unsetopt local_options
    __tagent_close
    __tagent_undo='\builtin unset REPLY reply'
    for option in glob extended_glob no_sh_glob no_sh_word_split; do
      [[ -o $option ]] || { __tagent_undo+="; \\builtin unsetopt $option"; builtin setopt $option; }
    done
    if (( ${+REPLY} || ${+reply} )); then
      __tagent_undo+="; $(builtin typeset -p REPLY reply || :)"
      builtin typeset -g +r REPLY reply
      builtin unset REPLY reply
    fi
    builtin typeset -g +x __tagent_undo
    return $code
  } 2>/dev/null
}

# Undoes __tagent_open, and passes $? on.
__tagent_close() {
  local code=$?
  builtin unsetopt local_options
  [[ -z $__tagent_undo ]] || builtin eval "$__tagent_undo"
  __tagent_undo=
  return $code
}

# Puts a line behind the command that saves its status, since the qualifier drops that. The line would become part of a
# command that ends in an operator or in an open here-document. Such a command goes to `eval`, as does one with bad syntax.
# So does one that may `return` in a zsh that runs as `sh`, which has no $pipestatus.
__tagent_frame() {
  local text=$__tagent_command
  __tagent_is_whole || text='\builtin eval \-- "$__tagent_command"'
  emulate -L zsh
  typeset -g +x __tagent_has_gone_on= __tagent_framed="{ __tagent_close && \\:; } 2>/dev/null; $text
"'case ${__tagent_status::=$?}${__tagent_word::=$_}${__tagent_pipes::=${pipestatus[*]-0}} in esac'
}

# Has zsh parse the command and one more line as the body of a function, and looks whether that line stands alone.
__tagent_is_whole() {
  (( ${+functions} )) && [[ ${+pipestatus} == 1 || $__tagent_command != *return* ]] || return
  local text=$__tagent_command$'\n'__tagent_line body
  builtin eval 'functions[__tagent_parsed]=$text' && body=${functions[__tagent_parsed]-} && builtin unfunction __tagent_parsed
  [[ ${body-} == *$'\n\t'__tagent_line ]]
}

# Runs however the command has ended. If it was cut short, only $pipestatus still has its status. An interrupt ends here,
# so that the trigger can go on and pass the status to the prompt. A `return` ends the trigger all the same, and the hooks
# then take the status from __tagent_unpassed.
__tagent_finish() {
  {
    local code=${pipestatus[*]-0}
    code=${code##*[!0-9]}
    if [[ -z $__tagent_status ]]; then
      if (( TRY_BLOCK_INTERRUPT )); then
        (( code > 128 )) || code=130
      elif [[ -n $__tagent_has_gone_on ]]; then
        # An error of zsh's own has ended the command.
        (( code > 0 )) || code=1
        ! __tagent_is_strict || __tagent_failure=$code
      fi
      __tagent_status=$code
    fi
    __tagent_unpassed=$__tagent_status TRY_BLOCK_INTERRUPT=0
    emulate -L zsh
    [[ ${functions[set]} != *__tagent_* ]] ||
      trap '{ __tagent_end_script && \:; \builtin eval "$__tagent_put_back"; __tagent_put_back=; } 2>/dev/null' EXIT
    return 0
  } 2>/dev/null
}
builtin functions -M __tagent_finish

# What the trigger expands. It runs at top level, so that `typeset` is global. The braces keep `set -x` quiet, and the
# backslashes keep aliases out. Two lists end in a `case` that does nothing: zsh 5.9 runs the EXIT trap at the end of a
# list whose last command comes right after an error, if there is a TRAPDEBUG.
__tagent='/(#qNe%{ __tagent_run && \:; __tagent_outside __tagent_note_exit_trap && \:; } 2>/dev/null
{
  for _ in /(#qNe["$__tagent_framed"].); { ; }
  case ${__tagent_has_gone_on::=1} in esac; case __tagent_ in esac
} always {
  case $((__tagent_finish())) in esac; case __tagent_ in esac
}
{ __tagent_end; } 2>/dev/null%.)'
__tagent_undo= __tagent_unpassed=
