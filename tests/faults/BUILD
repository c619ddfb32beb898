load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tests:defs.bzl", "suite")
load("//tools:defs.bzl", "COPTS")

# Each has a wrapper in wrappers.c.
WRAPPED = [
    "accept4",
    "aligned_alloc",
    "asprintf",
    "bind",
    "calloc",
    "connect",
    "epoll_create1",
    "epoll_ctl",
    "eventfd",
    "fcntl",
    "fopen",
    "free",
    "freeaddrinfo",
    "getaddrinfo",
    "getpeername",
    "getsockname",
    "io_uring_queue_init",
    "io_uring_submit",
    "listen",
    "madvise",
    "malloc",
    "mmap",
    "mprotect",
    "ms__pool_refill",
    "munmap",
    "open",
    "open_memstream",
    "poll",
    "ppoll",
    "pthread_create",
    "pthread_join",
    "read",
    "reallocarray",
    "recv",
    "recvfrom",
    "sched_getaffinity",
    "send",
    "sendmsg",
    "sendto",
    "setsockopt",
    "shutdown",
    "signalfd",
    "socket",
    "strdup",
    "syscall",
    "vasprintf",
    "write",
]

cc_library(
    name = "injection",
    testonly = True,
    srcs = glob(
        ["*.c"],
        exclude = ["*_test.c"],
    ),
    hdrs = glob(["*.h"]),
    copts = COPTS,
    linkopts = ["-Wl,--wrap=" + name for name in WRAPPED],
    linkstatic = True,
    deps = ["//tests/support"],
    alwayslink = True,
)

suite(
    name = "injection_test",
    deps = [":injection"],
)

suite(
    name = "old_kernel_test",
    deps = [
        ":injection",
        "//tests/model:trials",
    ],
)

# The sandbox has only one user, so root could not give up its freedom from RLIMIT_NPROC there.
suite(
    name = "limits_test",
    tags = ["no-sandbox"],
    deps = [":injection"],
)
