#!/bin/bash
# Runs a command on a Linux that is made to look like macOS, as far as tagent can tell: `like-macos.sh COMMAND...`
#
# In mount and PID namespaces of its own, which needs root:
# - No container's processes are seen. Their terminals have the same names as the host's.
# - /proc is empty, /dev/shm is read-only, and there is no setsid or flock.
# - /bin/bash and /bin/sh are the bash that TAGENT_TEST_BASH names. macOS has 3.2.
# - ps, stty and lsof refuse what macOS's manuals lack, and lsof is in /usr/sbin.
# The kernel and the other tools stay Linux's.
set -euo pipefail

if [[ $1 != --inside ]]; then
  stage=$(mktemp -d)
  trap 'rmdir "$stage"' EXIT
  unshare --mount --propagation private --pid --fork --kill-child --mount-proc "$BASH" "$0" --inside "$stage" "$@"
  exit
fi
stage=$2
shift 2

mount -t tmpfs -o mode=755 stage "$stage"
mkdir "$stage"/{proc,linux}
cp /usr/bin/{ps,stty,lsof} "$stage/linux"
old_bash=$(realpath "${TAGENT_TEST_BASH:-/bin/bash}")
[[ $old_bash != /usr/bin/bash ]] || { cp "$old_bash" "$stage/linux" && old_bash=$stage/linux/bash; }
for directory in bin sbin; do
  mkdir "$stage/$directory" "$stage/$directory-work"
  mount -t overlay -o "lowerdir=/usr/$directory,upperdir=$stage/$directory,workdir=$stage/$directory-work" overlay "/usr/$directory"
done
ln -sf "$old_bash" /usr/bin/bash
ln -sf "$old_bash" /usr/bin/sh
rm /usr/bin/{setsid,flock,ps,stty,lsof}

# Writes the program $1, which checks its arguments with the script on the standard input. Linux's needs the real /proc.
stand_in() {
  {
    echo '#!/bin/dash'
    echo "refuse() { echo \"${1##*/}: illegal option -- \$1\" >&2; exit 1; }"
    cat
    echo "exec unshare --mount dash -c 'mount -n --bind $stage/proc /proc; exec \"\$@\"' - $stage/linux/${1##*/} \"\$@\""
  } >"$1"
  chmod +x "$1"
}

stand_in /usr/bin/ps <<'END'
for word; do
  case $flag in
    -o) case ${word%=} in args | comm | lstart | pgid | pid | ppid | state | time | tpgid | tty) ;; *) refuse "$word" ;; esac ;;
    -p | -t) ;;
    *) case $word in -A | -E | -ww | -o | -p | -t) ;; *) refuse "$word" ;; esac ;;
  esac
  flag=$word
  # Linux's `state` is only the first letter.
  case $word in state=) word=stat= ;; -E) word=e ;; esac
  shift
  set -- "$@" "$word"
done
END
stand_in /usr/sbin/lsof <<'END'
for word; do
  case $word in -[adFlnpPw] | -iTCP | -sTCP:LISTEN | [!+-]*) ;; *) refuse "$word" ;; esac
done
END
stand_in /usr/bin/stty <<'END'
for word; do
  case $word in -F* | --*) refuse "$word" ;; esac
done
END

mount --rbind /proc "$stage/proc"
mount -t tmpfs -o mode=755 none /proc
# macOS has /dev/fd too, and another way for Node to find its own file.
mkdir /proc/self
ln -s "$stage/proc/self/fd" /proc/self/fd
ln -s "$(realpath "$(command -v node)")" /proc/self/exe
mount -t tmpfs -o ro none /dev/shm
# This shell stays as process 1, which has to reap orphans.
"$@"
exit
