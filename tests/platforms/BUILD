load("@rules_cc//cc:defs.bzl", "cc_binary")
load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tests:defs.bzl", "suite")
load("//tools:defs.bzl", "COPTS")

suite(
    name = "abi_test",
    linkopts = ["-lm"],
)

cc_binary(
    name = "mistakes",
    srcs = ["mistakes.c"],
    copts = COPTS,
    deps = ["//api:mstasks"],
)

UNDER_VALGRIND = [
    "//tests:defer_test",
    "//tests:parallel_test",
    "//tests:scope_test",
    "//tests:socket_mock_test",
    "//tests:socket_stream_test",
]

sh_test(
    name = "debuggers_test",
    size = "medium",
    srcs = ["debuggers_test.py"],
    args = ["$(rootpath :mistakes)"] + select({
        "//tests/build:asan": ["asan"],
        "//tests/build:tsan": ["tsan"],
        "//conditions:default": ["plain"] + ["$(rootpath %s)" % name for name in UNDER_VALGRIND],
    }),
    data = [":mistakes"] + select({
        "//tests/build:asan": [],
        "//tests/build:tsan": [],
        "//conditions:default": UNDER_VALGRIND,
    }),
)
