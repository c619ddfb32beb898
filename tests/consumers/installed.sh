# shellcheck shell=bash
# Part of tests/consumers/run: what tools/install and tools/release make.
# shellcheck disable=SC2154 # the variables are that script's

checkout=$PWD
sources=$scratch/sources
release=$scratch/release
prefix="$scratch/a user's prefix #1"

# Unlike `!`, it ends the test under `set -e`.
fails() {
    if "$@"; then return 1; fi
}

# defined_names NM_ARGUMENT...
defined_names() {
    nm --extern-only --defined-only --format=just-symbols --quiet "$@" | sort -u
}

is_static_and_runs() {
    [[ $(readelf -d "$1") != *libmstasks* && $("$1") == "$version" ]]
}

is_shared_and_runs() {
    [[ $(readelf -d "$1") == *'[libmstasks.so.0]'* && $("$1") == "$version" ]]
}

# names_liburing_if_built_with_it PATTERN, of its input
names_liburing_if_built_with_it() {
    if [[ ${MSTASKS_LIBURING:-} == 0 ]]; then fails grep uring; else grep -e "$1"; fi
}

# It links whole, and has every function that the shared library has.
archive_is_complete() {
    local flags
    read -ra flags < <(sed -n 's/^Libs.private://p' "$prefix/lib/pkgconfig/mstasks.pc")
    cc -shared -o "$scratch/whole.so" -Wl,--no-undefined,--whole-archive "$1" \
        -Wl,--no-whole-archive "${flags[@]}"
    diff <(defined_names -D "$scratch/whole.so") <(defined_names -D "$prefix/lib/libmstasks.so")
    defined_names "$1" | fails grep -v '^ms_'
}

# builds_with_pkg_config LIBRARY_FOLDER
builds_with_pkg_config() {
    local -x PKG_CONFIG_LIBDIR=$1/pkgconfig
    local compile link folder
    folder=$(mktemp -d -p "$scratch")
    [[ $(pkg-config --modversion mstasks) == "$version" ]]
    compile=$(pkg-config --cflags mstasks)
    [[ $compile == *-fstack-clash-protection* && $compile == *-pthread* ]]
    readelf -d "$1/libmstasks.so" | names_liburing_if_built_with_it 'liburing\.so'
    pkg-config --static --libs-only-l mstasks | names_liburing_if_built_with_it -luring
    # With eval, as make would run it: pkg-config escapes the spaces in a path.
    compile="cc \"\$sources/consumer.c\" $compile"
    link=$(pkg-config --libs mstasks)
    eval "$compile $link" '-o "$folder/shared"'
    LD_LIBRARY_PATH=$1 is_shared_and_runs "$folder/shared"
    link=$(pkg-config --static --libs mstasks)
    eval "$compile -Wl,-Bstatic $link -Wl,-Bdynamic" '-o "$folder/static"'
    is_static_and_runs "$folder/static"
}

# builds_with_cmake PREFIX
builds_with_cmake() {
    local folder
    folder=$(mktemp -d -p "$scratch")
    cmake -S "$sources/cmake" -B "$folder" -DCMAKE_PREFIX_PATH="$1" -DVERSION="$version" \
        -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
    grep -F "mstasks_DIR:PATH=$1/" "$folder/CMakeCache.txt" ||
        grep -F "mstasks_DIR:PATH='$1/" "$folder/CMakeCache.txt"
    [[ $(grep -c -- '-fstack-clash-protection -pthread' "$folder/compile_commands.json") == 2 ]]
    cmake --build "$folder" --parallel 2
    is_static_and_runs "$folder/static"
    is_shared_and_runs "$folder/shared"
}

# shows_man_pages PREFIX
shows_man_pages() {
    local -x MANPATH=$1/share/man MANWIDTH=200
    [[ $(man ms_group_start) == *'#include <mstasks/group.h>'*'int ms_group_start ('* ]]
    [[ $(man ms_fail) == *'ms_fail(-EIO, "disk %d", n)'* ]]
    [[ $(man mstasks) == *'mstasks_group(3)'* ]]
}

flawed_comments_are_reported() {
    local header_folders=("$scratch/flawed") flaws flaw
    mkdir "$scratch/flawed"
    cat >"$scratch/flawed/mstasks.h" <<'EOF'
/** @file */
void ms_bare(void);
/** Some. */
enum { MS_BARE };
/** As ms_gone(), through ms_private_helper().
 * @param absent Not a parameter. */
void ms_wrong(int present);
EOF
    flaws=$(make_reference "$scratch/flawed-reference")
    for flaw in ms_bare MS_BARE ms_gone absent ms_private_helper; do [[ $flaws == *$flaw* ]]; done
}

installs_under_a_relative_prefix_with_spaces() {
    cd "$scratch" || return
    umask 077
    "$checkout/tools/install" "${prefix##*/}"
    find "$prefix" -not -perm -o=r | fails grep .
    fails grep -rlF "$checkout/" "$prefix"
    archive_is_complete "$prefix/lib/libmstasks.a"
}

# A second link to the file stands for a running program's mapping of it.
installing_again_replaces_the_library() {
    ln -L "$prefix/lib/libmstasks.so" "$scratch/in_use"
    tools/install "$prefix"
    [[ -f $prefix/lib/libmstasks.so && ! $prefix/lib/libmstasks.so -ef $scratch/in_use ]]
}

destdir_stages_files_that_name_the_prefix() {
    cd "$scratch" || return
    DESTDIR="a stage" "$checkout/tools/install" --libdir=lib64 "$scratch/final"
    [[ ! -e final ]]
    mv "a stage$scratch/final" final
    find "a stage" -not -type d | fails grep .
    builds_with_pkg_config "$scratch/final/lib64"
}

bad_arguments_install_nothing() {
    local -x DESTDIR=$scratch/nothing
    fails tools/install
    fails tools/install ""
    fails tools/install --unknown
    fails tools/install "$scratch/one" "$scratch/two"
    fails tools/install "$scratch/one;two"
    fails tools/install --libdir=../lib "$scratch/one"
    [[ ! -e $DESTDIR ]]
}

shared_library_is_versioned_and_exports_only_ms_names() {
    local library=$prefix/lib/libmstasks.so
    [[ $library -ef $library.0 && $(readlink "$library.0") == "libmstasks.so.$version" ]]
    [[ $(readelf -d "$library") == *'soname: [libmstasks.so.0]'* ]]
    fails grep 'stdc++' <(readelf -d "$library")
    defined_names -D "$library" | fails grep -v '^ms_[a-z]'
}

all_public_headers_and_no_others_are_installed() {
    diff <(find "${header_folders[@]}" -type f -printf '%P\n' | sort) \
        <(find "$prefix/include" -type f -printf '%P\n' | sort)
}

each_function_has_a_man_page() {
    local name
    shows_man_pages "$prefix"
    for name in $(defined_names -D "$prefix/lib/libmstasks.so"); do
        [[ $name == ms_private_* || -s $prefix/share/man/man3/$name.3 ]]
    done
    find "$prefix/share/man" -type f -not -iname 'ms_*' -not -name 'mstasks*' | fails grep .
}

pkg_config_works() {
    builds_with_pkg_config "$prefix/lib"
}

cmake_works() {
    builds_with_cmake "$prefix"
}

installs_without_liburing() {
    local -x MSTASKS_LIBURING=0
    local prefix=$scratch/plain
    tools/install "$prefix"
    archive_is_complete "$prefix/lib/libmstasks.a"
    pkg_config_works
    cmake_works
}

tarball_works() {
    local folder="$scratch/unpacked here"
    (cd "$release" && sha256sum --check SHA256SUMS)
    mkdir "$folder"
    tar -C "$folder" --strip-components=1 -xf "$release/mstasks-$version"-linux-*.tar.gz
    builds_with_pkg_config "$folder/lib"
    builds_with_cmake "$folder"
    shows_man_pages "$folder"
}

# dpkg installs it in an empty root, so its dependencies are checked against this system instead.
deb_works() {
    local root=$scratch/root deb=("$release/mstasks_$version"_*.deb) libraries depends
    local dpkg=(dpkg --root="$root" --log="$scratch/dpkg.log" "--force-depends,not-root,bad-path")
    libraries=$root/usr/lib/$(cc -print-multiarch)
    depends=$(dpkg-deb --field "${deb[@]}" Depends)
    dpkg-checkbuilddeps -d "$depends" /dev/null
    mkdir -p "$root"/var/lib/dpkg/{info,updates}
    touch "$root/var/lib/dpkg/status"
    "${dpkg[@]}" --install "${deb[@]}"
    names_liburing_if_built_with_it 'liburing2.*liburing-dev' <<<"$depends"
    PKG_CONFIG_SYSROOT_DIR=$root builds_with_pkg_config "$libraries"
    builds_with_cmake "$root/usr"
    shows_man_pages "$root/usr"
    "${dpkg[@]}" --purge mstasks
    [[ ! -e $root/usr ]]
}
