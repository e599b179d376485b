# Runs beside an entered shell whose processes tagent cannot see, and reports what the terminal's foreground job waits
# for. `src/steps/verdict/lookout.ts` reads the reports. tagent first sets `nonce`, `shell` (its pid) and `tty`.
#
# It reads /proc with built-in commands, and writes a mark only when something has changed. It does not keep the terminal
# open, and it ends with the shell. Where /proc lacks what it needs, it ends at once.
PATH=/usr/bin:/bin:$PATH

# Sets `kind` to `read` if the thread $1 is blocked reading a terminal, `unknown` if it may be waiting for one, or `none`.
classify() {
  kind=none sleeps_in=
  read -r sleeps_in <"$1/wchan"
  case $sleeps_in in
    *wait_woken* | *tty_read*) kind=read ;;
    # BusyBox's `read` polls first.
    *select* | *poll*) case $stat in *'(sh)'* | *'(ash)'* | *'(busybox)'*) kind=read ;; *) kind=unknown ;; esac ;;
    0 | '') [ "$state" = R ] || kind=unknown ;;
  esac
  [ $kind = read ] || return
  # A side thread may only collect keys, and a read of a socket sleeps in the same function.
  [ "${1##*/}" = "$process" ] || kind=unknown
  for descriptor in "$1"/fd/*; do [ -S "$descriptor" ] && kind=unknown; done
}

# Walks the shell's descendants. Sets `wait`, `pid`, `name` and `turns` from the thread that is likeliest to want input.
look() {
  read -r stat <"/proc/$shell/stat" || exit
  set -- ${stat##*) }
  [ "$1" != Z ] && [ "$6" -gt 0 ] || exit
  foreground=$6 wait=none pid=0 name= turns= threads=0
  set -- "$shell"
  while [ $# -gt 0 ]; do
    process=$1
    shift
    read -r stat <"/proc/$process/stat" || continue
    fields=${stat##*) }
    state=${fields%% *} fields=${fields#* * }
    for thread in "/proc/$process/task/"*; do
      [ $((threads += 1)) -le 200 ] || { wait=unknown; return; }
      children=
      read -r children <"$thread/children"
      set -- "$@" $children
      [ "${fields%% *}" = "$foreground" ] && [ "$state" != Z ] || continue
      classify "$thread"
      [ $kind != none ] || [ $pid = 0 ] || continue
      wait=$kind pid=$process name=${stat#*\(}
      name=${name%\)*}
      [ $kind = none ] || read -r turns <"$thread/schedstat"
      [ $kind != read ] || return
    done
  done
}

report() {
  modes=
  if [ $wait != none ]; then
    for mode in $(stty -a <"$tty"); do
      case ${mode#-} in icanon | echo | opost) modes="$modes $mode" ;; esac
    done
  fi
  # A program that polls may wake all the time, so its wake-ups are not reported.
  [ $wait = read ] || turns=
  news="$wait;$pid;$turns;$modes;$name"
  [ "$news" != "$told" ] && [ -n "$seen" ] || return
  told=$news looks=0
  printf '\033]7770;%s;0;seen;%s;%s\007' "$nonce" "$news" "$nonce" >"$tty"
}

watch() {
  cd / && sleep 0.01 && read -r self _ </proc/self/stat && [ "$self" = $$ ] && [ -e "/proc/$$/task/$$/children" ] || exit
  trap '' INT QUIT TSTP TTIN TTOU
  # The shell sends CONT when it starts a command. If this pid has been reused by then, the signal does no harm.
  trap 'seen= told= looks=0' CONT
  seen= told= looks=0 wait=none pid=0
  while :; do
    if [ $((looks += 1)) -le 40 ]; then pause=0.04; elif [ $wait != none ] && [ $pid = "$shell" ]; then pause=1; else pause=0.25; fi
    sleep $pause &
    wait $! || { kill $!; wait; continue; }
    look
    [ "$wait $pid $turns $name" != "$seen" ] || continue
    seen="$wait $pid $turns $name"
    report
  done
}

watch </dev/null
