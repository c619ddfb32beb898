load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tests:defs.bzl", "suite")
load("//tools:defs.bzl", "COPTS")

cc_library(
    name = "trials",
    testonly = True,
    srcs = glob(
        [
            "*.c",
            "*.h",
        ],
        exclude = [
            "*_test.c",
            "trial.h",
        ],
    ),
    hdrs = ["trial.h"],
    copts = COPTS,
    linkstatic = True,
    visibility = ["//tests:__subpackages__"],
    deps = ["//tests/support"],
)

suite(
    name = "model_test",
    deps = [":trials"],
)
