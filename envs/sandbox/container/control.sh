# What a container's first process can do. Whatever must work when no process can be started, or
# after the policy has removed the image's programs, uses only bash's own commands.

trap '' HUP INT QUIT TERM USR1 USR2 ALRM PIPE
export LC_ALL=C
umask 022

# receive BYTES SCRIPT: runs the script on that much of our input, and uses all of it.
receive() {
    head -c "$1" | { (eval "$2"); code=$?; cat >/dev/null; exit $code; }
    set -- "${PIPESTATUS[@]}"
    # What is left of the input must never be run as commands.
    [[ $1 == 0 ]] || { trap - EXIT; exit 1; }
    return "$2"
}

# Fills `parent` with each live process's parent.
list_processes() {
    parent=()
    local file line
    for file in /proc/[0-9]*/stat; do
        line=
        { read -rd '' line <"$file"; } 2>&-
        set -- ${line##*) }
        [[ -z $line || $file == /proc/1/stat || $1 == Z && ${18} == 1 ]] || parent[${line%% *}]=$2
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

# Prints each process that is not the task's own. Our shells have their parents outside.
background_jobs() {
    local pid
    list_processes
    spared=()
    for pid in "${own[@]}"; do spared[pid]=1; done
    for pid in "${!parent[@]}"; do ((parent[pid] == 0)) || is_under "$pid" || echo "$pid"; done
}

# Pauses all but the task's own processes and servers, and prints a line for each of the policy's
# that goes on.
pause_all_but_servers() {
    local pid link fields others=() listening=" "
    freeze
    for pid in "${!parent[@]}"; do is_under "$pid" || others+=("$pid"); done
    while read -ra fields; do
        # TCP's LISTEN, a bound UDP socket, and a Unix socket that accepts.
        [[ ${fields[3]} == 0A || ${fields[3]} == 07 ]] && listening+="socket:[${fields[9]}] "
        [[ ${fields[3]} == 00010000 ]] && listening+="socket:[${fields[6]}] "
    done < <(cat /proc/net/{tcp,tcp6,udp,udp6,unix} 2>&-)
    if [[ $listening != " " ]]; then
        for pid in "${others[@]}"; do
            for link in $(open_files "$pid"); do
                [[ $link == unknown || $listening == *" $link "* ]] && spared[pid]=1
            done
        done
    fi
    for pid in "${!parent[@]}"; do is_under "$pid" && kill -CONT "$pid" 2>&-; done
    for pid in "${others[@]}"; do is_under "$pid" && echo "$pid"; done
    return 0
}

# Only a process's own user and group may look. A server that has changed its user is closed to all.
open_files() {
    local owner
    owner=$(stat -c %u:%g "/proc/$1") &&
        chroot --userspec="$owner" / find "/proc/$1/fd" -type l -printf '%l\n' 2>&- || echo unknown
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
