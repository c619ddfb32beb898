# shellcheck shell=bash
# Sourced by the scripts that package the library. It moves to the top of the checkout.

caller_folder=$PWD
source "$(dirname "${BASH_SOURCE[0]}")/../setup.sh"

header_folders=(*/include)
version=$(sed -nE 's/^#define MS_VERSION_(MAJOR|MINOR|PATCH) //p' api/include/mstasks/version.h |
    paste -sd .)

# What is made is for every user to read.
umask 022
scratch=$(realpath "$(mktemp -d)")
trap 'rm -rf "$scratch"' EXIT

# Prints the comment at the top of the running script, and exits.
usage() {
    die "$(cd "$caller_folder" && sed -nE '2,/^[^#]/s/^# ?//p' "$0")"
}

# absolute PATH, for one that the caller gave
absolute() {
    (cd "$caller_folder" && realpath --canonicalize-missing --no-symlinks -- "$1")
}

# make_reference FOLDER, which prints the flaws in the headers' comments
make_reference() {
    mkdir "$1"
    python3 -B -X utf8 tools/packaging/reference.py "$1" "$version" "${header_folders[@]}"
}
