# Reads one message from the terminal and prints its text. `src/shell/wire.ts` describes the format. $0 is the address
# that the message must bear: one for another shell, or for an earlier prompt, is read but not printed.
# This script and greet.sh are typed as one line, so each line here is a whole command, with no exclamation mark.
PATH=/usr/bin:/bin:$PATH
IFS=, read -r _ to left _
[ "$to" = "$0" ] || exec >/dev/null
# Turn the echo off for a long message. A short one has been echoed by now, if at all.
[ "$left" -gt 900 ] && modes=$(stty -g) && trap "stty $modes" 0 && trap exit 2 && stty -echo
while [ "$left" -gt 0 ] && IFS=, read -r _ text _; do printf %b "$text"; left=$((left - ${#text})); done
