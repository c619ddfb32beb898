load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tests:defs.bzl", "suite")

PROGRAMS = [
    "//api/examples/servers:echo",
    "//api/examples/servers:echo_effects",
    "//api/examples/servers:http_server",
]

BACK_ENDS = [
    "epoll",
    "fastest",
]

[sh_test(
    name = script[:-len("test.py")] + back_end + "_test",
    size = "medium",
    srcs = [script],
    args = [back_end],
    data = glob(["*support.py"]) + PROGRAMS,
) for script in glob(["*_test.py"]) for back_end in BACK_ENDS]

suite(
    name = "echo_effects_test",
    linkopts = ["-Wl,--wrap=malloc"],
    deps = ["//api/examples/servers:serve_echo"],
)
