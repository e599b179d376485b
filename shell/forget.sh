# Takes the lines that tagent has typed off the end of the history file $0. Some shells save each line as it is typed.
# The file is cut in place and never rewritten, so no earlier line can be lost.
PATH=/usr/bin:/bin:$PATH
[ -f "$0" ] || exit 0
size=$(wc -c <"$0")
# bash may put a timestamp line before each command.
own=$(tail -n 8 "$0" | LC_ALL=C awk '
  /__tagent/ { own += time + length($0) + 1; time = 0; next }
  /^#[0-9]+$/ { time += length($0) + 1; next }
  { own = time = 0 }
  END { print own ? own + time : 0 }')
[ "$own" -gt 0 ] && [ "$(wc -c <"$0")" = "$size" ] && dd if=/dev/null of="$0" bs=1 seek=$((size - own))
exit 0
