workspace(name = "mstasks")

load("//tools:offline.bzl", "mstasks_offline_rules")

mstasks_offline_rules()
