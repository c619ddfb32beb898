load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools:defs.bzl", "COPTS")

cc_library(
    name = "support",
    testonly = True,
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    copts = COPTS,
    linkopts = ["-lcmocka"],
    linkstatic = True,
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//api:mstasks",
        "//executor",
        "//lib",
        "//timers",
    ],
)
