"""The rules that show the library to its users."""

load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

def _public_library_impl(context):
    headers = context.attr.headers[CcInfo].compilation_context
    library = context.attr.library
    return [
        DefaultInfo(
            files = depset(context.files.srcs),
            runfiles = library[DefaultInfo].default_runfiles,
        ),
        CcInfo(
            compilation_context = cc_common.create_compilation_context(
                headers = headers.headers,
                includes = headers.includes,
                system_includes = headers.system_includes,
            ),
            linking_context = library[CcInfo].linking_context,
        ),
    ]

public_library = rule(
    _public_library_impl,
    doc = """Links as `library` does, but offers only `headers`.

    A cc_library puts the top of its repository on its users' include path, where our "lib/base.h"
    could hide theirs.""",
    attrs = {
        "headers": attr.label(providers = [CcInfo]),
        "library": attr.label(providers = [CcInfo]),
        "srcs": attr.label_list(doc = "What building this target makes, as for a filegroup."),
    },
    provides = [CcInfo],
)

def _link_flags_impl(context):
    inputs = context.attr.library[CcInfo].linking_context.linker_inputs.to_list()
    flags = depset([flag for input in inputs for flag in input.user_link_flags])
    file = context.actions.declare_file(context.label.name + ".txt")
    context.actions.write(file, " ".join(flags.to_list()) + "\n")
    return DefaultInfo(files = depset([file]))

link_flags = rule(
    _link_flags_impl,
    doc = "Writes NAME.txt: the flags that a program needs after the archive of `library`.",
    attrs = {"library": attr.label(providers = [CcInfo])},
)
