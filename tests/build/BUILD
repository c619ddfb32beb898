load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tests:defs.bzl", "WITHOUT_SANITIZERS", "suite")
load("//tests/docs:compiler.bzl", "compiler")
load(":sources.bzl", "sources")

PEDANTIC = [
    "-O2",
    "-pedantic",
    "-Wall",
    "-Wextra",
    "-Wshadow",
    "-Werror",
]

HARDENING = [
    "-O3",
    "-flto=auto",
    "-D_FORTIFY_SOURCE=3",
    "-fstack-protector-strong",
] + select({
    "//tools:x86_64": ["-fcf-protection"],
    "//conditions:default": ["-mbranch-protection=standard"],
})

[config_setting(
    name = name,
    values = {"platform_suffix": name},
    visibility = ["//:__subpackages__"],
) for name in [
    "asan",
    "tsan",
]]

constraint_setting(name = "impossible")

constraint_value(
    name = "never",
    constraint_setting = ":impossible",
    visibility = ["//:__subpackages__"],
)

cc_test(
    name = "c11_test",
    size = "small",
    srcs = ["program.c"],
    copts = ["-std=c11"] + PEDANTIC,
    target_compatible_with = WITHOUT_SANITIZERS,
    deps = ["//api:mstasks_shared"],
)

cc_test(
    name = "cpp_test",
    size = "small",
    srcs = ["program.cc"],
    copts = ["-std=c++14"] + PEDANTIC,
    deps = [":program"],
)

cc_library(
    name = "program",
    textual_hdrs = ["program.c"],
    deps = ["//api:mstasks"],
)

compiler(
    name = "compiler",
    library = "//api:mstasks",
)

sh_test(
    name = "interface_test",
    size = "medium",
    srcs = ["interface_test.py"],
    args = [
        "$(rootpath :compiler)",
        "$(rootpath //api:libmstasks.so.0)",
    ],
    data = [
        ":compiler",
        "//api:libmstasks.so.0",
    ],
    tags = ["docs"],
    target_compatible_with = WITHOUT_SANITIZERS,
)

sources(
    name = "library_sources",
    library = "//api:mstasks",
)

# The library and its callers are optimised together, so the compiler sees through every call.
suite(
    name = "hardened_test",
    srcs = [
        ":library_sources",
        "//tests:stack_switching_suites",
    ],
    copts = HARDENING,
    linkopts = HARDENING,
    target_compatible_with = WITHOUT_SANITIZERS,
)
