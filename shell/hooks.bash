# tagent's hooks for bash 3.2 and later. tagent puts these lines in front:
#   __tagent_nonce, __tagent_count  sign and number the marks
#   __tagent_directory              holds the handed-over command and this session's history
#   __tagent_startup                which of the user's files to load: rc, login or none

__tagent_mark() {
  builtin printf '\033]7770;%s;%s;%s;%s;%s\a' \
    "$__tagent_nonce" "$((++__tagent_count))" "$1" "${2-}" "$__tagent_nonce" >/dev/tty
}

__tagent_discard() {
  [[ ! -e $__tagent_directory/discard ]] || /bin/sh "$__tagent_directory/discard" || :
}

# Each hook passes $? on, for the next command and for the user's own hooks.
__tagent_run() {
  local status=$?
  builtin source "$__tagent_directory/command"
  builtin export -n __tagent_command
  builtin history -s -- "$__tagent_command"
  __tagent_mark run
  return "$status"
}

__tagent_end() {
  local status=$?
  __tagent_mark end "$status;$PWD"
  __tagent_discard
  __tagent_install
  return "$status"
}

# A theme may wrap PROMPT_COMMAND so that this runs twice for one prompt.
__tagent_done() {
  local status=$?
  __tagent_discard
  [[ -n $__tagent_reported ]] || __tagent_mark 'done' "$status;$PWD"
  __tagent_reported=1
  return "$status"
}

# These marks only save time, so a theme that takes them out again breaks nothing.
__tagent_prompt() {
  local status=$? mark='\e]7770;${__tagent_nonce-};$((++__tagent_count));KIND;$?;${__tagent_nonce-}\a'
  __tagent_reported=
  if builtin shopt -q promptvars; then
    [[ ${PS1-} == *__tagent_nonce* ]] || PS1="${PS1-}\\[${mark/KIND/ready}\\]"
    [[ ${PS0-} == *__tagent_nonce* ]] || PS0="${PS0-}${mark/KIND/typed}"
    # A virtual environment exports PS1, and other shells would print the mark as text.
    builtin export -n PS0 PS1
  fi
  return "$status"
}

# Runs again after each handed-over command, which may have overwritten PROMPT_COMMAND. In an array, the unsubscripted
# name is the first element. The braces keep `set -x` quiet, and `&& :` keeps `set -e` from acting on the status.
__tagent_install() {
  local first='{ __tagent_done && :; } 2>/dev/null' last='{ __tagent_prompt && :; } 2>/dev/null'
  [[ ${PROMPT_COMMAND[*]-} == *__tagent_done* ]] || builtin printf -v PROMPT_COMMAND '%s\n%s' "$first" "${PROMPT_COMMAND-}" || :
  [[ ${PROMPT_COMMAND[*]-} == *__tagent_prompt* ]] || builtin printf -v PROMPT_COMMAND '%s\n%s' "${PROMPT_COMMAND-}" "$last" || :
  __tagent_prompt && :
}

# What tagent has the shell evaluate, at top level so that `declare` is global. Unlike plain `eval`, `builtin eval`
# leaves `set -e` in force inside, although its own status is tested.
# It is one line, so that bash has parsed all of it before a command with an open quote can upset the parser.
__tagent='{ __tagent_run && :; } 2>/dev/null; builtin eval -- "$__tagent_command" && { :; } 2>/dev/null;'
__tagent+=' { __tagent_end && :; } 2>/dev/null'
__tagent_reported=

if [[ $__tagent_startup == login ]]; then
  [[ -r /etc/profile ]] && source /etc/profile
  for __tagent_file in ~/.bash_profile ~/.bash_login ~/.profile; do
    [[ -r $__tagent_file ]] && { source "$__tagent_file"; break; }
  done
elif [[ $__tagent_startup == rc && -r ~/.bashrc ]]; then
  source ~/.bashrc
fi

{ builtin printf -v HISTFILE %s "$__tagent_directory/history" || :; } 2>/dev/null
{ builtin printf -v HISTIGNORE %s '*__tagent*'"${HISTIGNORE:+:$HISTIGNORE}" || :; } 2>/dev/null
__tagent_install 2>/dev/null
