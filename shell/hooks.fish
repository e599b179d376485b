# tagent's hooks for fish 3.1 and later, loaded after the user's configuration. tagent first sets the variables that are
# listed at the top of hooks.bash.

test -z "$__tagent_file"; or command rm -f -- $__tagent_file
set -g __tagent_tty $TAGENT_TTY /dev/tty

function __tagent_mark
    set -g __tagent_count (math $__tagent_count + 1)
    builtin printf '\e]7770;%s;%s;%s;%s;%s\a' $__tagent_nonce $__tagent_count $argv[1] "$argv[2]" $__tagent_nonce >$__tagent_tty[1]
end

# Passes $status on to a command that reads it. Any other command starts from 0, since `set` and a background job leave
# the status as it is. The command is evaluated at top level so that `set` is global.
function __tagent_run
    set -l code $status
    if test -n "$__tagent_directory"
        set -g __tagent_command ''
        builtin source $__tagent_directory/command
    end
    test -n "$__tagent_command"; and __tagent_mark run
    string match --quiet -- '*status*' $__tagent_command; or return 0
    return $code
end

function __tagent_typed --on-event fish_preexec
    __tagent_mark typed (string sub --length 8000 -- $argv[1] | string collect)
    set -g __tagent_generation $status_generation
    set -g __tagent_stopped (__tagent_stopped_jobs)
end

# fish keeps a line that it cannot parse in the editor.
function __tagent_refused --on-event fish_posterror
    __tagent_mark refused
end

function __tagent_stopped_jobs
    builtin jobs --query; or return 0
    set -lx LC_ALL C
    builtin jobs | string replace --regex --filter '^(\d+)\t(?:[^\t]*\t){1,2}stopped\t.*' '$1'
end

# Whether a job was stopped during the command $argv[1]. That includes a job that `fg` resumed and that stopped again.
function __tagent_has_stopped
    set -l stopped (__tagent_stopped_jobs)
    for job in $stopped
        contains $job $__tagent_stopped; or return 0
    end
    set -q stopped[1]; and test "$stopped" = "$__tagent_stopped"; and string match --quiet --regex '(^|[\s;])fg\b' -- $argv[1]
end

# This event comes before fish draws its sign for a missing final newline.
function __tagent_done --on-event fish_postexec
    set -l code $status
    set -l line $argv[1]
    test "$line" = "$__tagent_trigger"; and set line "$__tagent_command"
    # A command that has set no status has not failed. A job that is stopped has none.
    set -q status_generation; and test "$status_generation" = "$__tagent_generation"; and set code 0
    __tagent_has_stopped $line; and set code ''
    if test -n "$__tagent_directory"
        test -e $__tagent_directory/discard; and /bin/sh $__tagent_directory/discard; and __tagent_mark unread
    else if test -n "$__tagent_command"
        set -g __tagent_command ''
        __tagent_flush; and __tagent_mark unread
    end
    __tagent_mark done "$code;$PWD"
    set -g __tagent_reported
    __tagent_install
end

# Handlers run in the order of their definition, so defining this again puts it after all of the user's.
function __tagent_install
    # The first prompt, an empty line and a cancelled one have no postexec event.
    function __tagent_prompt --on-event fish_prompt --on-event fish_cancel
        set -l code $status
        set -q __tagent_reported; or __tagent_mark done "$code;$PWD"
        set -e __tagent_reported
        __tagent_bind
        __tagent_mark prompt "$fish_pid;keys;;names"
        set -g __tagent_prompted $__tagent_count
    end
end

# Ctrl+^ 1 replaces the line with the trigger and runs it. Ctrl+^ 2 empties the line and says so. They work in every
# mode, and none of the user's bindings is involved.
function __tagent_bind
    for mode in default insert visual replace replace_one
        bind --mode $mode \x1e1 __tagent_run_key
        bind --mode $mode \x1e2 __tagent_clear_key
    end
end

function __tagent_run_key
    # Before it runs a line, fish may read ahead in search of the terminal's reply to a query.
    test -n "$__tagent_directory"; or __tagent_receive $__tagent_prompted
    commandline --replace -- $__tagent_trigger
    __tagent_mark typed
    commandline --function execute
end

function __tagent_clear_key
    commandline --replace ''
    __tagent_mark cleared
end

set -g fish_history ''
__tagent_install
