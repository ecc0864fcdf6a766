# What a container's first process can do. Whatever must work when no process can be started, or
# after the policy has removed the image's programs, uses only bash's own commands.

trap '' HUP INT QUIT TERM USR1 USR2 ALRM PIPE
export LC_ALL=C PATH=/usr/bin:/bin:/usr/sbin:/sbin:$PATH
umask 022

# receive BYTES SCRIPT: runs the script on that much of our input, and uses all of it.
receive() {
    head -c "$1" | { (eval "$2"); code=$?; cat >/dev/null; exit $code; }
    set -- "${PIPESTATUS[@]}"
    # What is left of the input must never be run as commands.
    [[ $1 == 0 ]] || { trap - EXIT; exit 1; }
    return "$2"
}

# Notes each live process's parent, its session, and the signals that it ignores.
list_processes() {
    parent=() session=() ignored=()
    local file line
    for file in /proc/[0-9]*/stat; do
        line=
        { read -rd '' line <"$file"; } 2>&-
        set -- ${line##*) }
        [[ -z $line || $file == /proc/1/stat || $1 == Z && ${18} == 1 ]] && continue
        parent[${line%% *}]=$2 session[${line%% *}]=$4 ignored[${line%% *}]=${31}
    done
}

# is_under PID: whether it or an ancestor is in `spared`.
is_under() {
    local pid=$1
    while ((pid > 1)); do
        [[ ${spared[pid]} ]] && return
        pid=${parent[pid]}
    done
    return 1
}

# What runs now is the task's own, with all that it starts.
adopt_processes() {
    list_processes
    own=("${!parent[@]}")
}

# Stops every process at once, so that none can fork out of sight, and marks the task's own.
freeze() {
    kill -STOP -1 2>&-
    list_processes
    spared=()
    local pid
    for pid in "${own[@]}"; do spared[pid]=1; done
}

# Ends all but the task's own processes, and returns once they are gone.
end_programs() {
    local pid left=1
    while [[ $left ]]; do
        freeze
        left=
        for pid in "${!parent[@]}"; do
            if is_under "$pid"; then kill -CONT "$pid"; else kill -9 "$pid" && left=1; fi 2>&-
        done
    done
}

# Prints each process but our shells, which have their parents outside.
background_jobs() {
    local pid
    list_processes
    for pid in "${!parent[@]}"; do ((parent[pid] == 0)) || echo "$pid"; done
}

# end_shell PID: ends a shell and its command. What was started with & or nohup ignores one of
# signals 1 to 3, and goes on, as does what has a session of its own.
end_shell() {
    local pid left=1
    kill -0 "$1" 2>&- || return 0
    while [[ $left ]]; do
        freeze
        left=
        for pid in "${!parent[@]}"; do
            ((pid == $1 || session[pid] == $1 && !(ignored[pid] & 7))) && kill -9 "$pid" && left=1
        done 2>&-
    done
    kill -CONT -1 2>&-
    return 0
}

# Prints the limit that the kernel has had to enforce since the last look, if any.
limit_reached() {
    local cause file name count
    for cause in memory processes; do
        [[ $cause == memory ]] && set -- memory.events memory/memory.oom_control ||
            set -- pids.events pids/pids.events
        for file; do
            while read -r name count; do
                [[ $cause:$name == memory:oom_kill || $cause:$name == processes:max ]] || continue
                name=seen_$cause
                ((count > ${!name:-0})) && echo $cause
                printf -v "$name" %d "$count"
            done <"/sys/fs/cgroup/$file"
        done 2>&-
    done
    return 0
}

# Each entry counts as 4 KiB or more, and linked files once. Arguments are find's.
sizes() {
    find "$@" -printf '%k %C@ %i %y %p\0' 2>&-
}

# Prints the bytes in use.
usage() {
    find "$@" -printf '%i %k\n' 2>&- | sort -u |
        awk '{ total += $2 > 4 ? $2 : 4 } END { printf "%.0f\n", total * 1024 }'
}

# trim LIMIT ...: removes the largest entries, and the newest among equals, until within the limit.
trim() {
    local excess size kind path _
    # What lies too deep for a path to name is within reach of find alone.
    find "${@:2}" -path "$(printf '?%.0s' {1..3500})*" -delete 2>&-
    excess=$(($(usage "${@:2}") - $1))
    while ((excess > 0)) && read -rd '' size _ _ kind path; do
        [[ $kind != d ]] && rm -f -- "$path" && ((excess -= (size > 4 ? size : 4) * 1024))
    done < <(sizes "${@:2}" | sort -zk1,1nr -k2,2nr)
    ((excess <= 0)) || find "${@:2}" -type d -empty -delete 2>&-
    return 0
}
