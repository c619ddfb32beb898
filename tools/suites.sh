# shellcheck shell=bash
# Sourced by the scripts that build the suites with tests/platforms/suites.mk. They set `out`,
# `compiler`, `flags` and `runner`, and end with `tally`.

source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

out='' compiler=gcc flags='' runner=()
passed=0 failed=0 skipped=0
# Each checkout has its own, since make knows a source only by its relative path and its time.
# shellcheck disable=SC2034
builds=$cache/builds/$(cksum <<<"$PWD" | cut -d ' ' -f 1)

# build MAKE_ARGUMENT...
build() {
    if [[ $(cat "$out/command" 2>/dev/null) != "$compiler $flags" ]]; then
        rm -rf "$out"
        mkdir -p "$out"
        echo "$compiler $flags" >"$out/command"
    fi
    make -s -j "$(nproc)" -f tests/platforms/suites.mk OUT="$out" CC="$compiler" FLAGS="$flags" "$@"
}

# run_suite SUITE PROGRAM, where SUITE is a path such as tests/scope_test.
run_suite() {
    local log=$out/${1##*/}.log status=0 good bad
    MSTASKS_SUITE=$1.c timeout 600 tools/cap_memory.sh "${runner[@]}" "$2" >"$log" 2>&1 || status=$?
    good=$(grep -c '^\[ *OK \]' "$log" || true)
    passed=$((passed + good))
    skipped=$((skipped + $(grep -c '^Skipped: ' "$log" || true)))
    if ((status == 0)); then
        echo "$1: $good passed"
        grep '^Skipped: ' "$log" | sort -u | sed 's/^/    /' || true
        return
    fi
    bad=$(sed -n 's/^\[  FAILED  \] \([0-9]*\) test(s).*/\1/p' "$log")
    failed=$((failed + ${bad:-1}))
    echo "$1: FAILED with status $status. The log is $log"
    grep -v '^\[ *\(OK \|RUN *\)\]' "$log" | tail -n 30 || true
}

# check WHAT COMMAND...
check() {
    if "${@:2}"; then
        passed=$((passed + 1))
    else
        failed=$((failed + 1))
        echo "FAILED: $1"
    fi
}

tally() {
    ((skipped == 0)) || echo "$skipped skipped"
    echo "$passed passed, $failed failed"
    ((failed == 0))
}
