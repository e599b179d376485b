# What bash, zsh and POSIX shells need, before their hooks, when they are entered. Such a shell may share no file with
# tagent. Beside the variables at the top of hooks.bash, it is given:
#   __tagent_sh        a POSIX shell, for the scripts below
#   __tagent_address   tells this shell's messages from those for another
#   __tagent_receiver, __tagent_discarder, __tagent_forgetter, __tagent_lookout
#                      the text of receive.sh, discard.sh, forget.sh and, if it is needed, lookout.sh

# Prints the message that follows the trigger. $1 is the count of the latest `prompt` mark.
__tagent_receive() {
  "$__tagent_sh" -c "$__tagent_receiver" "$__tagent_address.$1" || \:
  \kill -CONT "${__tagent_lookout_pid:-$$}" || \:
}

# Succeeds if a command has left input unread. A shell without a line editor needs line mode, or it would read on past
# the next trigger.
__tagent_flush() {
  TAGENT_TTY=$TAGENT_TTY "$__tagent_sh" -c "$__tagent_discarder" '' icanon
}

__tagent_forget() {
  "$__tagent_sh" -c "$__tagent_forgetter" "$__tagent_saved_history" >/dev/null 2>&1 || \:
}

# A shell that has restarted itself has done the following already.
if \test "$__tagent_startup" != restart; then
  __tagent_saved_history=${HISTFILE-} __tagent_lookout_pid=
  __tagent_forget
fi

# Start the lookout from a substitution, so that it is no job of this shell. The nonce stays off its command line.
if \test -n "$__tagent_lookout" && \test -z "$__tagent_lookout_pid"; then
  __tagent_lookout_pid=$(
    \printf '%s\n' "nonce=$__tagent_nonce shell=$$ tty=$TAGENT_TTY" "$__tagent_lookout" | "$__tagent_sh" >/dev/null 2>&1 &
    \echo $!
  )
fi
