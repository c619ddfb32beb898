alias(
    name = "mstasks",
    actual = "//api:mstasks",
    visibility = ["//visibility:public"],
)

filegroup(
    name = "manual",
    srcs = ["README.md"] + glob(["docs/**/*.md"]),
    visibility = ["//tests/docs:__pkg__"],
)
