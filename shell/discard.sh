# Throws away input that a step typed and its command never read, before the shell can take it for a command. tagent
# writes this when a step types into a command, with $unread_mark in front, and the hooks run it when that has ended.
rm -f "$0"
exec </dev/tty
modes=$(stty -g) || exit
stty -icanon min 0 time 0
unread=$(wc -c)
stty "$modes"
[ "$unread" -eq 0 ] || printf %s "$unread_mark" >/dev/tty
