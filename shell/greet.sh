# Tells tagent about a shell that is being entered. $0 is the address, $1 the shell's pid and $2 its dialect.
# The third field is a path by which the shell can write to its terminal.
PATH=/usr/bin:/bin:$PATH
exec 3>&2 2>/dev/null
for tty in /dev/tty /proc/$1/fd/0 ""; do [ -t 0 ] && [ -c "$tty" ] && true >"$tty" && break; done
user=$(id -un || echo "${USER-}")
host=$(uname -n) || read -r host </proc/sys/kernel/hostname
echo "$0<$1,${2-},$tty,${user%%[[:space:]]*},$host>" >&3
