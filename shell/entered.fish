# What fish needs, before its hooks, when it is entered. entered.sh explains the variables and the functions.

function __tagent_receive
    set -g __tagent_command ''
    /bin/sh -c $__tagent_receiver $__tagent_address.$argv[1] | builtin source
    test -z "$__tagent_lookout_pid"; or /bin/sh -c 'kill -CONT $0' $__tagent_lookout_pid 2>/dev/null
end

function __tagent_flush
    TAGENT_TTY=$TAGENT_TTY /bin/sh -c $__tagent_discarder ''
end

set -g __tagent_lookout_pid
if test -n "$__tagent_lookout"
    set __tagent_lookout_pid (builtin printf '%s\n' "nonce=$__tagent_nonce shell=$fish_pid tty=$TAGENT_TTY" $__tagent_lookout |
        /bin/sh -c 'exec 3<&0; /bin/sh <&3 >/dev/null 2>&1 3<&- & echo $!')
end
