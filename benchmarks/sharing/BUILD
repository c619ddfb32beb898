load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//tests:defs.bzl", "WITHOUT_SANITIZERS")
load("//tests/build:sources.bzl", "sources")
load("//tools:defs.bzl", "COPTS")

sources(
    name = "library_sources",
    library = "//api:mstasks",
)

cc_library(
    name = "lines",
    srcs = ["lines.c"],
    hdrs = ["lines.h"],
    copts = COPTS,
    linkstatic = True,
)

# ThreadSanitizer's instrumentation, with :lines in place of its run-time library.
cc_test(
    name = "sharing",
    size = "medium",
    srcs = [
        "paths.c",
        "paths.h",
        "sharing.c",
        ":library_sources",
        "//benchmarks:measure",
    ],
    copts = COPTS + [
        "-O1",
        "-fsanitize=thread",
    ],
    target_compatible_with = WITHOUT_SANITIZERS,
    deps = [
        ":lines",
        "//api:mstasks",  # for the headers
    ],
)
