load("//tools:defs.bzl", "layer")

layer(
    name = "timers",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//api:__pkg__",
        "//executor:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = ["//lib"],
)
