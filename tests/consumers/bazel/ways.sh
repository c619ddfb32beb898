# shellcheck shell=bash
# Part of tests/consumers/run: another Bazel workspace, with no .bazelrc, depends on this one.
# shellcheck disable=SC2154 # the variables are that script's

workspace=$scratch/workspace

# Both ways share one output base, so that the second compiles nothing again.
consumer_bazel() {
    (cd "$workspace" && bazel --nohome_rc --output_user_root="$scratch/bazel" "$@")
}

# The consumer has namesakes of our private headers on its include path, and must get its own. It
# also has a lib/base.h at its top, which our sources must not get.
make_workspace() {
    local header count=0
    mkdir -p "$workspace/lib"
    echo "#error this header belongs to the consumer" >"$workspace/lib/base.h"
    cp "$sources"/consumer.* "$sources/bazel/BUILD.bazel.in" "$workspace"
    mv "$workspace/BUILD.bazel"{.in,}
    for header in {lib,timers,executor,api}/*.h; do
        [[ $header != lib/base.h ]] || continue
        count=$((count + 1))
        mkdir -p "$workspace/src/${header%/*}"
        echo "+ 1" >"$workspace/src/$header"
        echo "#include \"$header\""
    done >"$scratch/includes"
    printf '_Static_assert(0\n%s\n== %d, "");\n' "$(<"$scratch/includes")" "$count" \
        >"$workspace/namesakes.c"
}

# depend_through LINE...
depend_through() {
    printf '%s\n' "$@" 'load("@mstasks//tools:offline.bzl", "mstasks_offline_rules")' \
        'mstasks_offline_rules()' >"$workspace/WORKSPACE"
}

# builds_in_mode MODE. There is no sandbox, which would hide a header that leaks.
builds_in_mode() {
    consumer_bazel build -c "$1" --spawn_strategy=local //:static //:shared @mstasks//api:mstasks
    is_static_and_runs "$workspace/bazel-bin/static"
    is_shared_and_runs "$workspace/bazel-bin/shared"
    archive_is_complete "$workspace/bazel-bin/external/mstasks/api/libmstasks.a"
}

local_repository_works() {
    depend_through "local_repository(name = 'mstasks', path = '$PWD')"
    builds_in_mode "$1"
}

# A commit of the working tree, so that what is tested is what the other ways test.
commit_working_tree() {
    git init -q --bare "$scratch/mstasks.git"
    local -x GIT_DIR=$scratch/mstasks.git GIT_WORK_TREE=$PWD
    git add --all
    git -c user.name=test -c user.email=test@mstasks.invalid commit -qm test --no-gpg-sign
}

git_repository_works() {
    [[ -d $scratch/mstasks.git ]] || commit_working_tree
    depend_through 'load("@bazel_tools//tools/build_defs/repo:git.bzl", "git_repository")' \
        "git_repository(name = 'mstasks', remote = 'file://$scratch/mstasks.git'," \
        "    commit = '$(git -C "$scratch/mstasks.git" rev-parse HEAD)')"
    builds_in_mode "$1"
}
