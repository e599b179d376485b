# Throws away input that a step typed and its command never read, before the shell can take it for a command. tagent
# writes this file when a step types into a command, and the hooks run it when the command has ended. An entered shell
# keeps the script in a variable, and runs it after each staged command. It succeeds only if there was such input. $1 is
# a mode to leave set.
PATH=/usr/bin:/bin:$PATH
[ -z "$0" ] || rm -f "$0"
exec <"${TAGENT_TTY:-/dev/tty}"
modes=$(stty -g) || exit
stty -icanon min 0 time 0
unread=$(wc -c)
stty "$modes" ${1-}
[ "$unread" -gt 0 ]
