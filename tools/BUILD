load("@rules_shell//shell:sh_binary.bzl", "sh_binary")

config_setting(
    name = "debug",
    values = {"compilation_mode": "dbg"},
    visibility = ["//:__subpackages__"],
)

config_setting(
    name = "x86_64",
    values = {"cpu": "k8"},
    visibility = ["//:__subpackages__"],
)

sh_binary(
    name = "cap_memory",
    srcs = ["cap_memory.sh"],
    visibility = ["//:__subpackages__"],
)

exports_files(
    ["debugger/mstasks.py"],
    visibility = ["//tests/inspect:__pkg__"],
)
