load("@rules_cc//cc:defs.bzl", "cc_binary")
load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tests:defs.bzl", "WITHOUT_SANITIZERS")
load("//tools:defs.bzl", "COPTS")

[cc_binary(
    name = name,
    testonly = True,
    srcs = ["subject.c"],
    copts = COPTS + ["-fomit-frame-pointer"],
    target_compatible_with = builds,
    deps = [library],
) for name, library, builds in [
    ("subject", "//api:mstasks", []),
    ("shared_subject", "//api:mstasks_shared", WITHOUT_SANITIZERS),
]]

sh_test(
    name = "formats_test",
    size = "medium",
    srcs = ["formats_test.py"],
    args = ["$(rootpath :subject)"],
    data = [":subject"],
)

sh_test(
    name = "gdb_test",
    size = "medium",
    srcs = ["gdb_test.py"],
    args = [
        "$(rootpath //tools:debugger/mstasks.py)",
        "$(rootpath :subject)",
        "$(rootpath :shared_subject)",
    ],
    data = [
        ":shared_subject",
        ":subject",
        "//tools:debugger/mstasks.py",
    ],
    target_compatible_with = WITHOUT_SANITIZERS,
)
