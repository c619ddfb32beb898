load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")
load("//tests:defs.bzl", "WITHOUT_SANITIZERS")
load("//tools:defs.bzl", "COPTS")
load(":adapt.bzl", "adapted")

# The checker takes the sanitizers' place, so their configurations skip this package.
adapted(
    name = "sources",
    testonly = True,
    bugs = "bugs.toml",
    library = "//api:mstasks",
    scenarios = glob(["scenarios/*"]),
    script = "adapt.py",
    without = [
        "api/effect/",
        "api/net/",
    ],
)

cc_library(
    name = "machine",
    testonly = True,
    srcs = glob(["machine/*"]) + ["main.c"],
    hdrs = glob(["*.h"]),
    copts = COPTS,
    linkopts = [
        "-lcmocka",
        "-pie",
    ],
    linkstatic = True,
    target_compatible_with = WITHOUT_SANITIZERS,
    alwayslink = True,
)

# The compiler's ThreadSanitizer pass puts a call before each access; machine/hooks.c answers them.
cc_library(
    name = "instrumented",
    testonly = True,
    srcs = [":sources"],
    copts = [
        "-std=gnu11",
        "-D_GNU_SOURCE",
        "-O1",
        "-g1",
        "-fsanitize=thread",
        "-w",
    ],
    includes = [
        "adapted/api/include",
        "adapted/executor/include",
    ],
    linkstatic = True,
    deps = [":machine"],
    alwayslink = True,
)

cc_binary(
    name = "check",
    testonly = True,
    data = ["symbolize.py"],
    deps = [":instrumented"],
)

cc_test(
    name = "checker_test",
    size = "medium",
    data = ["symbolize.py"],
    shard_count = 2,
    tags = ["deterministic"],
    deps = [":instrumented"],
)
