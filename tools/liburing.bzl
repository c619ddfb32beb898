"""Finds liburing, which the io_uring back end needs and the library does not."""

_BUILD = """\
load("@rules_cc//cc:defs.bzl", "cc_library")

# `define` compiles the back end in, and `link` is for whoever links it.
cc_library(name = "define", defines = {defines}, deps = [":link"], visibility = ["//visibility:public"])
cc_library(name = "link", linkopts = {linkopts}, visibility = ["//visibility:public"])
"""

_PROBE = """\
#include <liburing.h>
int main(void) {
    struct io_uring ring;
    io_uring_sqe_set_data64(io_uring_get_sqe(&ring), 0);
    return io_uring_queue_init(1, &ring, IORING_SETUP_DEFER_TASKRUN);
}
"""

def _is_usable(context):
    if context.os.environ.get("MSTASKS_LIBURING") == "0":
        return False
    context.file("probe.c", _PROBE)
    compiler = context.os.environ.get("CC", "gcc")
    return context.execute([compiler, "-D_GNU_SOURCE", "probe.c", "-luring"]).return_code == 0

def _find_liburing(context):
    found = _is_usable(context)
    context.file("BUILD", _BUILD.format(
        defines = ["MS_HAS_LIBURING"] if found else [],
        linkopts = ["-luring"] if found else [],
    ))

# It looks again whenever Bazel's server starts.
find_liburing = repository_rule(_find_liburing, environ = ["CC", "MSTASKS_LIBURING"], local = True)
