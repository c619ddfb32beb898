"""Lets Bazel 4 build C with no network, by standing in for the repositories it would download."""

load(":liburing.bzl", "find_liburing")

# For each language, the files that are loaded and the native rules that each forwards.
_FORWARDED = {
    "cc": {"defs": ["cc_binary", "cc_library", "cc_test", "cc_toolchain", "cc_toolchain_suite"]},
    "java": {"defs": ["java_binary", "java_import", "java_library", "java_runtime", "java_toolchain"]},
    "shell": {"sh_binary": ["sh_binary"], "sh_test": ["sh_test"]},
}

def _forwarding_rules(context):
    language = context.attr.language
    template = "def {0}(**attributes):\n    native.{0}(**attributes)\n"
    context.file("BUILD")
    context.file(language + "/BUILD")
    for file, rules in _FORWARDED[language].items():
        context.file("{}/{}.bzl".format(language, file), "\n".join([template.format(r) for r in rules]))
    if language == "cc":
        _forward_providers(context)

def _forward_providers(context):
    context.file("cc/common/BUILD")
    context.file("cc/common/native.bzl", "native_cc_common = cc_common\nnative_CcInfo = CcInfo\n")
    for file, name in {"cc_common": "cc_common", "cc_info": "CcInfo"}.items():
        text = 'load(":native.bzl", "native_{0}")\n{0} = native_{0}\n'.format(name)
        context.file("cc/common/{}.bzl".format(file), text)

def _coverage_tools(context):
    template = 'filegroup(name = "{}", visibility = ["//visibility:public"])\n'
    context.file("BUILD", template.format("coverage_report_generator") + template.format("lcov_merger"))

forwarding_rules = repository_rule(_forwarding_rules, attrs = {"language": attr.string()})
coverage_tools = repository_rule(_coverage_tools)

def mstasks_offline_rules(name = None):
    """Looks for liburing, and declares the stand-ins, which later versions of Bazel do without.

    Args:
      name: unused.
    """
    find_liburing(name = "mstasks_liburing")

    # Debian's build of Bazel 4 reports its version with a suffix, or not at all.
    if native.bazel_version and not native.bazel_version.startswith("4."):
        return
    for language in _FORWARDED:
        forwarding_rules(name = "rules_" + language, language = language)
    coverage_tools(name = "remote_coverage_tools")
