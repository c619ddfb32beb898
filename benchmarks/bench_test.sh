#!/usr/bin/env bash
# Every workload passes its own check and prints the line that `compare` reads, and a wrong command
# line gets the agreed exit status.
set -euo pipefail
bench=$1

expect_status() {
    local status=0
    "$bench" "${@:2}" 2>/dev/null || status=$?
    ((status == $1)) || { echo "bench ${*:2}: exit $status, not $1" && exit 1; }
}

expect_status 2 spawn
expect_status 2 spawn 0 1
expect_status 2 spawn 10x 1
expect_status 2 spawn 10 -1
expect_status 2 fib 1 1
expect_status 2 fib 91 1
expect_status 2 skynet 12 1
expect_status 3 unknown 10 1

expect_line() {
    "$bench" "$1" "$2" 2 | python3 -c '
import json, sys
line = json.load(sys.stdin)
print(line)
assert [line["workload"], str(line["n"]), line["threads"]] == [*sys.argv[1:], 2]
assert line["value"] > 0 and line["unit"]' "$1" "$2"
}

read -ra workloads < <("$bench" --help 2>&1 | sed -n 's/^workloads://p')
((${#workloads[@]} > 0))

# Side by side, because some wait for seconds.
runs=()
for workload in "${workloads[@]}"; do
    case $workload in
    fib | tree_*) n=15 ;;
    *) n=1000 ;;
    esac
    expect_line "$workload" "$n" &
    runs+=($!)
done
for run in "${runs[@]}"; do wait "$run"; done
