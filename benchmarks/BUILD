load("@rules_cc//cc:defs.bzl", "cc_binary")
load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tools:defs.bzl", "COPTS")

LIBRARIES = {
    "bench": "//api:mstasks",
    "bench_shared": "//api:mstasks_shared",
}

[cc_binary(
    name = name,
    srcs = glob([
        "*.c",
        "*.h",
    ]) + ["peers/common/work.h"],
    copts = COPTS + ["-O3"],  # as the peers in C and C++, which share their serial work
    deps = [library],
) for name, library in LIBRARIES.items()]

[sh_test(
    name = name + "_test",
    size = "small",
    srcs = ["bench_test.sh"],
    args = ["$(rootpath :{})".format(name)],
    data = [name],
) for name in LIBRARIES]

# For the other programs, each of which compiles it against its own build of the library.
filegroup(
    name = "measure",
    srcs = [
        "bench.h",
        "measure.c",
        "measure.h",
        "peers/common/work.h",
    ],
    visibility = [":__subpackages__"],
)

sh_test(
    name = "tables_test",
    size = "small",
    srcs = ["tables_test.py"],
    args = ["$(rootpath tables)"],
    data = [
        "stored.py",
        "tables",
    ],
)
