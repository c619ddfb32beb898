load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//tools:defs.bzl", "layer")
load("//tools/packaging:defs.bzl", "link_flags", "public_library")

OBJECTS = [
    ":api_objects",
    "//executor:executor_objects",
    "//lib:lib_objects",
    "//timers:timers_objects",
]

cc_library(
    name = "headers",
    hdrs = glob(["include/**/*.h"]),
    includes = ["include"],
    deps = ["//executor:public_headers"],
)

layer(
    name = "api",
    srcs = glob(
        [
            "**/*.c",
            "**/*.h",
        ],
        exclude = [
            "examples/**",
            "include/**",
        ],
    ),
    visibility = ["//visibility:private"],
    deps = [
        ":headers",
        "//executor",
    ],
)

public_library(
    name = "mstasks",
    srcs = [":archive"],
    headers = ":headers",
    library = ":api",
    visibility = ["//visibility:public"],
)

public_library(
    name = "mstasks_shared",
    srcs = [":libmstasks.so.0"],
    headers = ":headers",
    library = ":shared",
    visibility = ["//visibility:public"],
)

# The archive of a cc_library has one layer's objects. This has them all, for use outside Bazel.
genrule(
    name = "archive",
    srcs = OBJECTS,
    outs = ["libmstasks.a"],
    cmd = "$(AR) qcsD $@ $(SRCS)",
    toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
)

link_flags(
    name = "link_flags",
    library = ":api",
)

# The number is that of the binary interface, not of the release. The library's threads and its
# thread-exit handler outlive a dlclose, so it is never unloaded.
cc_binary(
    name = "libmstasks.so.0",
    srcs = OBJECTS,
    additional_linker_inputs = ["exports.lds"],
    linkopts = [
        "-Wl,--as-needed",
        "-Wl,--version-script=$(location exports.lds)",
        "-Wl,-Bsymbolic-functions",
        "-Wl,-soname,libmstasks.so.0",
        "-Wl,-z,nodelete",
    ],
    linkshared = True,
    visibility = ["//visibility:public"],
    deps = [":api"],  # for the system libraries that the layers link
)

cc_library(
    name = "shared",
    srcs = [":libmstasks.so.0"],
    linkopts = ["-pthread"],
)
