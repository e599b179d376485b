# tagent's hooks for bash 3.2 and later. `src/pty/marks.ts` lists the marks. tagent puts these lines in front:
#   __tagent_nonce, __tagent_count  sign and number the marks
#   __tagent_directory              holds the staged command and this session's history; empty in an entered shell
#   __tagent_file                   this file, which holds the nonce and so must not stay on disk
#   __tagent_trigger                the line that runs a staged command
#   __tagent_startup                which of the user's files to load: rc, login, env or none
#   __tagent_witness                where there is no /proc, a descriptor to hold open: see `src/shell/witness.ts`
# TAGENT_TTY names the terminal where there is no /dev/tty, as under gVisor.

# In a shell that is hooked late, the user's aliases and `set -a` are already in force.
__tagent_restore=:
\builtin shopt -q expand_aliases && __tagent_restore+='; builtin shopt -s expand_aliases'
\builtin shopt -u expand_aliases
[[ $- == *a* ]] && __tagent_restore+='; builtin set -a'
builtin set +a
builtin export -n __tagent_nonce
[[ -z $__tagent_file ]] || builtin command -p rm -f -- "$__tagent_file"
# The witness must close at `exec`. bash's own descriptor 255 for its terminal has that flag, and so does a copy of it.
__tagent_hold_witness='[[ -z ${__tagent_witness-} ]] || builtin eval "{ exec $__tagent_witness>&255; } 2>/dev/null" || :'
builtin eval "$__tagent_hold_witness"

__tagent_mark() {
  builtin printf '\033]7770;%s;%s;%s;%s;%s\a' \
    "$__tagent_nonce" "$((++__tagent_count))" "$1" "${2-}" "$__tagent_nonce" >"${TAGENT_TTY:-/dev/tty}"
}

__tagent_announce() {
  __tagent_mark "$@"
}

. ./errexit.sh

# Abandons the command with an interrupt, which bash acts on at its next command. The user's own INT trap would prevent
# that, so it is taken off. In a bash before 5.1 the interrupt is then fatal, so that shell restarts instead.
__tagent_interrupt() {
  __tagent_int_trap=$(builtin trap -p INT)
  if [[ -n $__tagent_int_trap ]]; then
    ((__tagent_version >= 501)) || __tagent_revive
    builtin trap - INT
  fi
  builtin kill -INT $$
  builtin :
}

# Prints a script that gives a new bash the state of this one. The hooks are part of that state.
__tagent_state() {
  builtin printf '%s\n' 'exec 219<&-; unset ENV; unalias -a; set +o posix'
  builtin shopt -p
  builtin declare -f
  builtin compgen -v | while IFS= builtin read -r __tagent_name; do
    # Declare a global of the same name, so that every local variable hides one, and is recognised as local below.
    builtin declare -g "$__tagent_name"
    __tagent_print_variable "$__tagent_name"
  done
  builtin complete -p
  builtin trap -p
  builtin printf '__tagent_trap -- %q %s\n' "$__tagent_exit_action" EXIT "$__tagent_error_action" ERR
  builtin printf '%s\n' '__tagent_editor=; eval "$__tagent_hold_witness"'
  builtin printf '{\n%s\n%s\n} 2>/dev/null\n' "$(builtin alias -p)" "$(builtin set +o)"
}

__tagent_print_variable() {
  case $1 in
    BASH | BASH_[!E]* | BASHOPTS | BASHPID | DIRSTACK | EPOCH* | EUID | FUNCNAME | GROUPS | HISTCMD | LINENO) return ;;
    PIPESTATUS | PPID | RANDOM | SHELLOPTS | SRANDOM | UID | _) return ;;
  esac
  # bash 3.2 loses the line ends of a value that `declare -p` prints.
  if ((__tagent_version < 400)) && [[ ${!1-} == *$'\n'* ]]; then
    builtin printf '%s=%q\n' "$1" "${!1}"
  else
    builtin declare -p "$1"
  fi
  # The failure may have come inside a function. A variable that is local to it, or was given to that one call, hides the
  # shell's own until it is unset.
  [[ $1 == __tagent* ]] || builtin test -R "$1" || ! builtin unset -v "$1" || ! builtin declare -p "$1" >/dev/null ||
    { builtin printf 'unset -v %s\n' "$1" && __tagent_print_variable "$1"; }
}

# As `sh`, bash reads only ENV. The descriptor is a high one, since scripts hold their locks on the low ones.
__tagent_restart() {
  [[ ! -t 255 ]] || exec <&255 >&255 2>&255
  __tagent_open_state 219 && ENV=/dev/fd/219 exec -a "${0#-}" "$BASH" --rcfile /dev/fd/219
}

# These functions see the user's DEBUG and RETURN traps only with the trace attribute.
builtin declare -ft __tagent_trap __tagent_list_traps __tagent_exiting __tagent_revive __tagent_restart __tagent_open_state __tagent_state

__tagent_discard() {
  [[ -n $__tagent_directory && -e $__tagent_directory/discard ]] || return 0
  if /bin/sh "$__tagent_directory/discard"; then __tagent_mark unread; fi
}

# Each hook passes $? on, for the next command and for the user's own hooks.
__tagent_run() {
  local status=${__tagent_failure:-$?}
  __tagent_command= __tagent_status= __tagent_failure= __tagent_is_idle=0
  if [[ -n $__tagent_directory ]]; then
    builtin source "$__tagent_directory/command"
  else
    builtin eval -- "$(__tagent_receive "$__tagent_prompted")"
  fi
  [[ -n $__tagent_command ]] || return "$status"
  builtin history -s -- "$__tagent_command"
  __tagent_repeat_exit "${__tagent_has_stayed-}"
  __tagent_note_options
  __tagent_carry_over "$status"
  builtin export -n __tagent_command
  __tagent_mark run
  return "$status"
}

. ./carry-over.sh

__tagent_end() {
  local status=${__tagent_status:-$?}
  builtin export -n __tagent_word
  __tagent_has_ended=1
  __tagent_end_script "$status"
  [[ -n $__tagent_failure ]] || __tagent_restore_options
  __tagent_mark end "$status;$PWD"
  __tagent_discard
  if [[ -z $__tagent_directory ]] && __tagent_flush; then __tagent_mark unread; fi
  __tagent_install
  return "$status"
}

# A theme may wrap PROMPT_COMMAND so that this runs twice for one prompt.
__tagent_done() {
  local status=$? pipes="${PIPESTATUS[*]}"
  __tagent_discard
  if [[ -z $__tagent_reported ]]; then
    [[ -n $__tagent_has_ended ]] || __tagent_failure= __tagent_word=${1-} __tagent_pipes=$pipes
    status=${__tagent_failure:-$status} __tagent_has_stayed=${__tagent_exits+1}
    __tagent_end_script "$status"
    __tagent_mark 'done' "$status;$PWD"
  fi
  __tagent_reported=1 __tagent_has_ended=
  __tagent_restore_options
  builtin eval -- "$__tagent_int_trap"
  builtin export -n __tagent_word __tagent_int_trap=
  builtin unset __tagent_exits
  return "$status"
}

# Prints the line that is about to run. bash makes that available only in its history.
__tagent_line() {
  local HISTTIMEFORMAT= entry && builtin shopt -q cmdhist && entry=$(builtin history 1) || return 0
  entry=${entry#*[0-9][ *] }
  builtin printf %s "${entry:0:8000}"
}

# Runs after the user's own prompt hooks, which may have rewritten the prompts. $1 is `early` if they are still to come.
__tagent_prompt() {
  local status=$? names= open='\e]7770;${__tagent_nonce-};$((' count='++__tagent_count));' close=';${__tagent_nonce-}\a'
  # Only a line that has entered the history is worth a subshell, and the trigger never does.
  local compare='__tagent_is_new = ${HISTCMD-0} > ${__tagent_entry-0}, __tagent_entry = ${HISTCMD-0}, '
  local line='${__tagent_if[__tagent_is_new]+$({ __tagent_line; } 2>/dev/null)}'
  # Ctrl+D at an idle prompt is meant to end the shell. Only bash 4.4 and later can say when a typed line starts.
  local leave='__tagent_is_idle = __tagent_is_drawn = 0, '
  # After a line whose history expansion fails or only prints, bash draws its prompt again and runs no hook.
  local draw='__tagent_is_drawn = 1, ' again='\[${__tagent_if[__tagent_is_drawn]+'"$open${count}refused;$close}\\]"
  __tagent_reported= __tagent_is_drawn=0
  if builtin shopt -q promptvars; then
    [[ ${PS0-} == *__tagent_nonce* ]] || builtin printf -v PS0 %s "${PS0-}$open$compare$leave${count}typed;$line$close"
    [[ ${PS1-} == *'ready;$?'* ]] || builtin printf -v PS1 %s "${PS1-}\\[$open$compare$draw${count}ready;\$?$close\\]"
    [[ -n ${1-} || ${PS1-} == "$again"* ]] || builtin printf -v PS1 %s "$again${PS1//"$again"}"
    [[ ${PS2-} == *__tagent_nonce* ]] || builtin printf -v PS2 %s "${PS2-}\\[$open${count}more;$close\\]"
    # A virtual environment exports PS1, and other shells would print the mark as text.
    builtin export -n PS0 PS1 PS2
    ((__tagent_version < 404)) || names=names __tagent_is_idle=1
  fi
  # A line editor that has taken readline's place defines its own `bind`.
  # Once off, readline stays off for a staged `set -o vi`, although the option says otherwise.
  if [[ ! -o emacs && ! -o vi ]] || builtin declare -F bind >/dev/null; then __tagent_editor=none; fi
  [[ -n $__tagent_editor ]] || __tagent_bind
  __tagent_mark prompt "$$;$__tagent_editor;${1-};$names"
  __tagent_prompted=$__tagent_count
  return "$status"
}

# Ctrl+^ 1 replaces the line with the trigger and runs it. Ctrl+^ 2 empties the line and says so. They work in every
# keymap and call readline's functions through keys of their own, so none of the user's bindings is involved.
__tagent_bind() {
  local map trigger=${__tagent_trigger//\\/\\\\} insert
  trigger=${trigger//\"/\\\"}
  # As a paste, which bash has from 4.4 on, the trigger's own characters fire no binding either.
  ((__tagent_version < 404)) || trigger="\\C-^7$trigger\\e[201~"
  for map in emacs vi-insert vi-command; do
    [[ $map == vi-command ]] && insert='\C-^6' || insert=
    builtin bind -m "$map" '"\C-^3": kill-whole-line'
    builtin bind -m "$map" '"\C-^4": accept-line'
    builtin bind -m "$map" '"\C-^7": bracketed-paste-begin'
    builtin bind -m "$map" -x '"\C-^5": { __tagent_mark cleared; } 2>/dev/null'
    builtin bind -m "$map" "\"\\C-^1\": \"$insert\\C-^3$trigger\\C-^4\""
    builtin bind -m "$map" "\"\\C-^2\": \"$insert\\C-^3\\C-^5\""
  done
  builtin bind -m vi-command '"\C-^6": vi-insertion-mode' && __tagent_editor=keys
}

# Whether PROMPT_COMMAND is writable. Assigning to a read-only variable would abandon the whole line, but `local` only
# fails.
__tagent_can_install() {
  local PROMPT_COMMAND
}

# Puts one hook before the user's and one after. It runs again after each staged command, which may have changed
# PROMPT_COMMAND. In an array, the unsubscripted name is the first element.
__tagent_install() {
  if ! __tagent_can_install; then
    [[ ${PROMPT_COMMAND[*]-} == *__tagent_prompt* ]] || __tagent_prompt early || :
    return 0
  fi
  [[ ${PROMPT_COMMAND-} == *__tagent_done* ]] || PROMPT_COMMAND=$__tagent_first$'\n'${PROMPT_COMMAND-}
  if ((__tagent_version < 501)); then
    [[ $PROMPT_COMMAND == *__tagent_prompt* ]] || PROMPT_COMMAND+=$'\n'$__tagent_last
  elif [[ ${PROMPT_COMMAND[*]: -1} != "$__tagent_last" ]]; then
    PROMPT_COMMAND=("${PROMPT_COMMAND[@]/"$__tagent_last"/:}" "$__tagent_last")
  fi
}

# What the trigger evaluates, at top level so that `declare` is global. Unlike plain `eval`, `builtin eval` leaves
# `set -e` in force inside, although its own status is tested. The braces keep `set -x` quiet, `&& :` keeps `set -e`
# from acting on a status, and the backslashes keep aliases out.
# It is one line, so that bash has parsed all of it before a command with an open quote can upset the parser.
__tagent='{ __tagent_run && \:; } 2>/dev/null; \builtin eval -- "$__tagent_command" && { \:; } 2>/dev/null;'
__tagent+=' { __tagent_end && \:; } 2>/dev/null'
__tagent_first='{ __tagent_done "$_" && \:; } 2>/dev/null'
__tagent_last='{ __tagent_prompt && \:; } 2>/dev/null'
__tagent_if[1]=
__tagent_status= __tagent_has_ended= __tagent_int_trap= __tagent_is_idle=0 __tagent_is_drawn=0
__tagent_reported= __tagent_editor= __tagent_version=$((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1]))

# bash 5.1 runs every element of the array. An element with a high index survives `PROMPT_COMMAND=…` and `readonly`.
if ((__tagent_version >= 501)); then
  __tagent_last='{ __tagent_done "$_" && \:; __tagent_prompt && \:; } 2>/dev/null'
  builtin printf -v 'PROMPT_COMMAND[999]' %s "$__tagent_last" 2>/dev/null
fi

# Parsed as a whole before the user's files can define any alias.
{
  builtin eval "$__tagent_restore"
  if [[ $__tagent_startup == login ]]; then
    [[ -r /etc/profile ]] && source /etc/profile
    for __tagent_file in ~/.bash_profile ~/.bash_login ~/.profile; do
      [[ -r $__tagent_file ]] && { source "$__tagent_file"; break; }
    done
  elif [[ $__tagent_startup == rc && -r ~/.bashrc ]]; then
    source ~/.bashrc
  fi
. ./env.sh

  {
    if [[ -n $__tagent_directory ]]; then
      builtin printf -v HISTFILE %s "$__tagent_directory/history" || :
    else
      # Without a HISTFILE, the user's `history -a` would make a file of its own.
      builtin printf -v HISTFILE %s /dev/null && builtin export -n HISTFILE
      while [[ $(HISTTIMEFORMAT= builtin history 1) =~ ^\ *([0-9]+).*__tagent ]]; do
        builtin history -d "${BASH_REMATCH[1]}" || break
      done
    fi
    builtin printf -v HISTIGNORE %s '*__tagent*'"${HISTIGNORE:+:$HISTIGNORE}" || :
    __tagent_install
    __tagent_guard "$(builtin trap -p EXIT ERR)"
    builtin export -n __tagent_trap
  } 2>/dev/null
}
