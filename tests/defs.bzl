"""The rule for a cmocka suite."""

load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools:defs.bzl", "COPTS")

# For `target_compatible_with`. The sanitizers add symbols of their own, make core files huge, and
# do not support _FORTIFY_SOURCE.
WITHOUT_SANITIZERS = select({
    "//tests/build:asan": ["//tests/build:never"],
    "//tests/build:tsan": ["//tests/build:never"],
    "//conditions:default": [],
})

def suite(name, srcs = None, copts = [], deps = [], size = "medium", **attributes):
    """A test program written with tests/support/harness.h, which also supplies main().

    Args:
      name: the cc_test.
      srcs: its sources; `name`.c by default.
      copts: added to the project's compiler options.
      deps: added to the harness and the library.
      size: as for cc_test.
      **attributes: passed to cc_test.
    """
    cc_test(
        name = name,
        srcs = srcs or [name + ".c"],
        copts = COPTS + copts,
        deps = ["//tests/support"] + deps,
        linkstatic = True,
        size = size,
        **attributes
    )
