load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools:defs.bzl", "layer")

layer(
    name = "executor",
    srcs = glob([
        "*.c",
        "inspect/*.c",
        "io/*.c",
    ]),
    hdrs = glob([
        "*.h",
        "inspect/*.h",
        "io/*.h",
    ]),
    visibility = [
        "//api:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":public_headers",
        "//lib",
        "//timers",
        "@mstasks_liburing//:define",
    ],
)

cc_library(
    name = "public_headers",
    hdrs = glob(["include/mstasks/*.h"]),
    includes = ["include"],
    visibility = ["//api:__pkg__"],
)
