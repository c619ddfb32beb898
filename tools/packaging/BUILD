# A package, so that defs.bzl can be loaded.
