load(":defs.bzl", "suite")

[suite(
    name = file[:-len(".c")],
    visibility = ["//tests/platforms:__pkg__"],
) for file in glob(["*_test.c"])]

# A million parked tasks take about 5 GiB, so this runs only when it is named, and alone.
suite(
    name = "full_load_test",
    size = "large",
    srcs = ["load_test.c"],
    copts = ["-DFULL_LOAD"],
    tags = [
        "exclusive",
        "manual",
    ],
)

# The suites that lean hardest on the compiler, for //tests/build:hardened_test.
filegroup(
    name = "stack_switching_suites",
    srcs = [
        "defer_test.c",
        "executor_test.c",
        "parallel_test.c",
        "scope_test.c",
    ],
    visibility = ["//tests/build:__pkg__"],
)
