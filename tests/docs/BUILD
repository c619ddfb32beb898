load("@rules_shell//shell:sh_test.bzl", "sh_test")
load(":compiler.bzl", "compiler")

compiler(
    name = "compiler",
    library = "//api:mstasks",
)

sh_test(
    name = "samples_test",
    size = "medium",
    srcs = ["samples_test.py"],
    args = [
        "$(rootpath :compiler)",
        "$(rootpaths //:manual)",
    ],
    data = [
        ":compiler",
        "//:manual",
    ],
    tags = ["docs"],
)
