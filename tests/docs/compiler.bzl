"""Lets a test compile C against a library, with the compiler and sanitizers of this build."""

def _compiler_impl(context):
    toolchain = context.attr._toolchain[cc_common.CcToolchainInfo]
    library = context.attr.library[CcInfo]
    headers = library.compilation_context
    inputs = library.linking_context.linker_inputs.to_list()
    archives = [
        each.pic_static_library or each.static_library
        for input in inputs
        for each in input.libraries
    ]
    description = context.actions.declare_file(context.label.name + ".json")
    context.actions.write(description, json.encode({
        "compile": [toolchain.compiler_executable] + context.fragments.cpp.copts +
                   ["-I" + folder for folder in headers.system_includes.to_list()],
        "link": [archive.short_path for archive in archives] + context.fragments.cpp.linkopts +
                [flag for input in inputs for flag in input.user_link_flags],
    }))
    return DefaultInfo(
        files = depset([description]),
        runfiles = context.runfiles([description] + archives, transitive_files = headers.headers),
    )

compiler = rule(
    _compiler_impl,
    doc = "Writes NAME.json: the arguments before (`compile`) and after (`link`) a source file.",
    attrs = {
        "library": attr.label(providers = [CcInfo]),
        "_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
)
