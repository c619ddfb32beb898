load("@rules_cc//cc:defs.bzl", "cc_binary")
load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tools:defs.bzl", "COPTS")

LIBRARIES = {
    "features": ("static", "//api:mstasks"),
    "features_shared": ("shared", "//api:mstasks_shared"),
}

[cc_binary(
    name = name,
    srcs = glob([
        "*.c",
        "*.h",
    ]) + ["//benchmarks:measure"],
    copts = COPTS,
    local_defines = ["SHARED_LIBRARY"] if kind == "shared" else [],
    deps = [library],
) for name, (kind, library) in LIBRARIES.items()]

[sh_test(
    name = name + "_test",
    size = "small",
    srcs = ["features_test.py"],
    args = [
        "$(rootpath :{})".format(name),
        kind,
    ],
    data = [name],
) for name, (kind, _) in LIBRARIES.items()]
