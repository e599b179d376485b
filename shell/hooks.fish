# tagent's hooks for fish 3.1 and later, loaded after the user's configuration. tagent puts the same lines in front as
# for bash.

function __tagent_mark
    set -g __tagent_count (math $__tagent_count + 1)
    printf '\e]7770;%s;%s;%s;%s;%s\a' $__tagent_nonce $__tagent_count $argv[1] "$argv[2]" $__tagent_nonce >/dev/tty
end

# Passes $status on to the command, which is evaluated at top level so that `set` is global.
function __tagent_run
    set -l code $status
    source $__tagent_directory/command
    __tagent_mark run
    return $code
end

function __tagent_typed --on-event fish_preexec
    __tagent_mark typed
end

# This comes before fish draws its sign for a missing final newline.
function __tagent_done --on-event fish_postexec
    set -l code $status
    test -e $__tagent_directory/discard; and /bin/sh $__tagent_directory/discard
    __tagent_mark done "$code;$PWD"
    set -g __tagent_reported
end

# The first prompt, an empty line and a cancelled one have no postexec event.
function __tagent_prompt --on-event fish_prompt --on-event fish_cancel
    set -l code $status
    set -q __tagent_reported; or __tagent_mark done "$code;$PWD"
    set -e __tagent_reported
end

set -g fish_history ''
