load("//tools:defs.bzl", "layer")

layer(
    name = "lib",
    srcs = glob([
        "*.c",
        "*.S",
    ]),
    hdrs = glob([
        "*.h",
        "*.inc",
    ]),
    linkopts = ["-pthread"],
    visibility = [
        "//api:__pkg__",
        "//executor:__pkg__",
        "//tests:__subpackages__",
        "//timers:__pkg__",
    ],
)
