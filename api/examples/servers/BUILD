load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tools:defs.bzl", "COPTS")

package(default_visibility = ["//tests/servers:__pkg__"])

cc_library(
    name = "program",
    srcs = ["program.c"],
    hdrs = ["program.h"],
    copts = COPTS,
    deps = ["//api:mstasks"],
)

cc_binary(
    name = "echo",
    srcs = ["echo.c"],
    copts = COPTS,
    deps = [":program"],
)

cc_library(
    name = "serve_echo",
    srcs = ["echo_effects.c"],
    hdrs = ["echo_effects.h"],
    copts = COPTS,
    deps = ["//api:mstasks"],
)

cc_binary(
    name = "echo_effects",
    srcs = ["echo_effects_main.c"],
    copts = COPTS,
    deps = [
        ":program",
        ":serve_echo",
    ],
)

cc_binary(
    name = "http_server",
    srcs = [
        "http.c",
        "http.h",
        "http_server.c",
    ],
    copts = COPTS,
    linkopts = ["-lhttp_parser"],
    deps = [":program"],
)

cc_binary(
    name = "beside_libuv",
    srcs = ["beside_libuv.c"],
    copts = COPTS,
    linkopts = ["-luv"],
    deps = ["//api:mstasks"],
)

sh_test(
    name = "beside_libuv_test",
    size = "small",
    srcs = ["beside_libuv"],
)
