"""Gathers the source files behind a library, so that a test can compile them with other flags."""

_SourcesInfo = provider("Source files, private headers included.", fields = ["files"])

def _gather(_, context):
    own = context.rule.files.srcs + getattr(context.rule.files, "hdrs", [])
    return _SourcesInfo(files = depset(
        [file for file in own if file.is_source],
        transitive = [each[_SourcesInfo].files for each in context.rule.attr.srcs if _SourcesInfo in each],
    ))

_gatherer = aspect(_gather, attr_aspects = ["srcs"])

def _sources_impl(context):
    return DefaultInfo(files = context.attr.library[_SourcesInfo].files)

sources = rule(_sources_impl, attrs = {"library": attr.label(aspects = [_gatherer])})
