"""Prints a header for doxygen, without the bodies of the macros that use private names.

usage: header_filter.py HEADER

Every line keeps its number, so that doxygen's warnings point into the header.
"""

import re
import sys
from pathlib import Path

MACRO = re.compile(r"^(#define \w+(?:\([^)]*\))?)((?:.*\\\n)*.*)", re.M)
CODE = re.compile(r"`[^`\n]*`")
# In code, doxygen drops % and, for man, turns " into '. reference.py undoes these stand-ins.
QUOTE, PERCENT = "\N{FULLWIDTH QUOTATION MARK}", "\N{FULLWIDTH PERCENT SIGN}"


def hide_body(macro: re.Match[str]) -> str:
    head, body = macro.groups()
    return head + "\n" * body.count("\n") if "private" in body.lower() else macro[0]


if __name__ == "__main__":
    text = MACRO.sub(hide_body, Path(sys.argv[1]).read_text())
    sys.stdout.write(CODE.sub(lambda code: code[0].replace('"', QUOTE).replace("%", PERCENT), text))
