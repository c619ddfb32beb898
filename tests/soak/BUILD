load("//tests:defs.bzl", "suite")

# The short form. tools/soak runs the same program for longer.
suite(
    name = "soak_test",
    srcs = glob([
        "*.c",
        "*.h",
    ]),
    deps = [
        "//executor",
        "//tests/model:trials",
    ],
)
