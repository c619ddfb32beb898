load("@rules_cc//cc:defs.bzl", "cc_binary")
load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tools:defs.bzl", "COPTS")

# Each file is a program that exits with 0 only if its result is right.
EXAMPLES = [source[:-len(".c")] for source in glob(["*.c"])]

[cc_binary(
    name = name,
    srcs = [name + ".c"],
    copts = COPTS,
    deps = ["//api:mstasks"],
) for name in EXAMPLES]

[sh_test(
    name = name + "_test",
    size = "small",
    srcs = [name],
) for name in EXAMPLES]
