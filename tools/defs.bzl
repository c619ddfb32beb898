"""Compiler options, and the rule for one layer of the library."""

load("@rules_cc//cc:defs.bzl", "cc_library")

# A consumer does not read our .bazelrc, so optimisation is asked for here.
COPTS = [
    "-std=gnu11",
    "-D_GNU_SOURCE",
    "-fstack-clash-protection",
    "-Wall",
    "-Wextra",
] + select({
    "//tools:debug": [],
    "//conditions:default": ["-O2"],
})

def layer(name, visibility, **attributes):
    """Compiles one folder of the library.

    Args:
      name: the cc_library. `name_objects` has its object files, for the complete archive.
      visibility: the folders that may use this one.
      **attributes: passed to cc_library.
    """
    cc_library(
        name = name,
        copts = COPTS + [
            "-fno-plt",
            "-fno-semantic-interposition",
            "-ftls-model=initial-exec",
            "-fvisibility=hidden",
        ] + select({
            # Without it, a prefetch for writing only fetches for reading.
            "//tools:x86_64": ["-mprfchw"],
            "//conditions:default": [],
        }),
        linkstatic = True,
        visibility = visibility,
        **attributes
    )
    native.filegroup(
        name = name + "_objects",
        srcs = [name],
        output_group = "compilation_outputs",
        visibility = ["//api:__pkg__"],
    )
