#!/usr/bin/env bash
# Runs a command, and kills it once it and its children hold more than MEMORY_CAP_MIB.
#
# It watches resident memory, because ulimit counts address space, and task stacks and sanitizers
# reserve far more of that than they touch.
set -euo pipefail
cap=${MEMORY_CAP_MIB:-4096}

watch_memory() {
    local processes kib process resident family
    while sleep 1 && processes=$(ps -o pid=,rss= --pid $$ --ppid $$); do
        kib=0 family=()
        while read -r process resident; do
            kib=$((kib + resident)) family+=("$process")
        done <<<"$processes"
        if ((kib / 1024 > cap)); then
            echo "Killed at $((kib / 1024)) MiB of memory: the cap is $cap MiB" >&2
            kill -KILL "${family[@]}"
        fi
    done
}

# From a subshell, so that the command has no child that it did not start.
(watch_memory &)
exec "$@"
