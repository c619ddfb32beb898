# shellcheck shell=bash
# Sourced by the scripts, to install what they need. It moves to the top of the checkout.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

# Holds what is too large for the checkout, and what Bazel must not search.
cache=${XDG_CACHE_HOME:-~/.cache}/mstasks

die() {
    printf '%s\n' "$@" >&2
    exit 1
}

# require_debian PACKAGE...
require_debian() {
    local package missing=() as_root=()
    command -v dpkg-query >/dev/null || die "This script needs Debian 12, with the packages: $*"
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        sudo -n true 2>/dev/null || die "Some packages are missing. As root, run:" \
            "    apt-get update && apt-get install -y --no-install-recommends ${missing[*]}"
        as_root=(sudo -n)
    fi
    echo "Installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

# require_conda FOLDER PACKAGE=VERSION...
require_conda() {
    local folder=$1
    shift
    [[ $(cat "$folder/.packages" 2>/dev/null) != "$*" ]] || return 0
    command -v micromamba >/dev/null ||
        die "Install micromamba, which this script uses to get these from conda-forge: $*"
    echo "Installing $* in $folder" >&2
    micromamba create -q -y -p "$folder" -c conda-forge "$@" >&2
    echo "$*" >"$folder/.packages"
}

require_build_tools() {
    command -v bazel >/dev/null || set -- bazel-bootstrap "$@"
    [[ ${MSTASKS_LIBURING:-} == 0 ]] || set -- liburing-dev "$@"
    require_debian build-essential libck-dev "$@"
}

# Those after python3 are for the example servers and for tests, never for the library.
require_test_tools() {
    require_build_tools libcmocka-dev python3 \
        libhttp-parser-dev libuv1-dev curl netcat-openbsd wrk gdb valgrind "$@"
}

# Sets $promtool. It is taken out of Debian's package, since installing that would start a server.
require_promtool() {
    promtool=$(command -v promtool) && return
    promtool=$cache/prometheus/usr/bin/promtool
    [[ ! -x $promtool ]] || return 0
    echo "Unpacking promtool in $cache/prometheus" >&2
    mkdir -p "$cache/prometheus"
    (
        cd "$cache/prometheus" && apt-get download -qq prometheus &&
            dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x ./usr/bin/promtool &&
            rm prometheus_*.deb
    ) || die "Debian's prometheus package could not be had. As root, run: apt-get update"
}

# llvm-16 has the symbolizer that makes a sanitizer's report readable.
require_clang() {
    require_test_tools clang-16 libclang-rt-16-dev llvm-16 "$@"
}

require_linters() {
    require_clang clang-format-16 clang-tidy-16 git shellcheck
    hash buildifier ruff mypy 2>/dev/null && return
    require_conda "$cache/linters" buildifier=8.5 ruff=0.16 mypy=2.3
    PATH=$PATH:$cache/linters/bin
}
