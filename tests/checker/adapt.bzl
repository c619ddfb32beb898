"""Finds the library's sources, and runs adapt.py on them."""

SourcesInfo = provider("The source files behind a target.", fields = ["files"])

def _sources_impl(_target, ctx):
    attributes = ctx.rule.attr
    listed = getattr(ctx.rule.files, "srcs", []) + getattr(ctx.rule.files, "hdrs", [])
    below = getattr(attributes, "srcs", []) + getattr(attributes, "deps", [])
    return [SourcesInfo(files = depset(
        [file for file in listed if file.is_source],
        transitive = [target[SourcesInfo].files for target in below if SourcesInfo in target],
    ))]

_sources = aspect(implementation = _sources_impl, attr_aspects = ["srcs", "deps"])

def _adapted_impl(ctx):
    sources = ctx.files.scenarios + [
        file
        for file in ctx.attr.library[SourcesInfo].files.to_list()
        if not any([file.path.startswith(folder) for folder in ctx.attr.without])
    ]
    table = ctx.actions.declare_file("adapted/bugs.c")
    outputs = [table] + [ctx.actions.declare_file("adapted/" + file.path) for file in sources]
    ctx.actions.run(
        executable = "python3",
        arguments = [ctx.file.script.path, ctx.file.bugs.path, table.dirname] +
                    [file.path for file in sources],
        inputs = sources + [ctx.file.script, ctx.file.bugs],
        outputs = outputs,
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset(outputs))]

adapted = rule(
    implementation = _adapted_impl,
    attrs = {
        "bugs": attr.label(allow_single_file = True),
        "library": attr.label(aspects = [_sources]),
        "scenarios": attr.label_list(allow_files = True),
        "script": attr.label(allow_single_file = True),
        "without": attr.string_list(doc = "Folders of the library that no scenario needs."),
    },
)
