"""Makes FOLDER/html and FOLDER/man/man3 with doxygen, and prints each flaw in the comments.

usage: reference.py FOLDER VERSION HEADER_FOLDER...
"""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from header_filter import PERCENT, QUOTE

PUBLIC_NAME = re.compile(r"\b(?:ms|MS)_(?!private_|PRIVATE_)\w*[^\W_]\b")
GUARD = re.compile(r"MS_\w+_H")
# What only decorates declarations, with the definition under which doxygen reads them.
DECORATIONS = ["MS_BEGIN_DECLS=", "MS_END_DECLS=", "MS_MUST_USE=", "MS_PRINTF(format,first)="]
DECORATION_NAMES = PUBLIC_NAME.findall(" ".join(DECORATIONS))


def run_doxygen(folder: Path, version: str, header_folders: list[str]) -> list[str]:
    """Gives its warnings."""
    variables = {
        "OUTPUT": str(folder),
        "VERSION": version,
        "HEADER_FOLDERS": " ".join(header_folders),
        "DECORATIONS": " ".join(DECORATIONS),
        "DECORATION_NAMES": " ".join(DECORATION_NAMES),
    }
    subprocess.run(["doxygen", "tools/packaging/Doxyfile"], env=os.environ | variables, check=True)
    return (folder / "warnings").read_text().splitlines()


def restored_text(page: Path, quote: str) -> str:
    return page.read_text().replace(QUOTE, quote).replace(PERCENT, "%")


def topic_of(header: str) -> str:
    """A header's man page. Doxygen's own name for it, such as time.h, could be anyone's."""
    stem = header.removesuffix(".h")
    return stem if stem == "mstasks" else f"mstasks_{stem}"


def finish_man_pages(folder: Path) -> None:
    """Leaves only pages with our prefixes: doxygen also makes one for each field, such as clock."""
    topics = []
    for page in sorted(folder.glob("*.3")):
        text = re.sub("</?tt>", "", restored_text(page, quote=r"\(dq"))
        page.unlink()
        if page.stem.endswith(".h"):
            topics.append(topic_of(page.stem))
            page = page.with_stem(topics[-1])
            header = text.split('"')[1]
            text = text.replace(".SH SYNOPSIS\n", f".SH SYNOPSIS\n.B #include <{header}>\n")
        elif PUBLIC_NAME.fullmatch(page.stem):
            text = re.sub(r"(?<=^\.so man3/)\w+\.h", lambda link: topic_of(link[0]), text)
        else:
            continue
        page.write_text(text)
    with (folder / "mstasks.3").open("a") as front:
        others = [f"\\fB{topic}\\fP(3)" for topic in topics if topic != "mstasks"]
        front.write('\n.SH "SEE ALSO"\n' + ",\n".join(others) + "\n")


def names_without_page(headers: list[Path], man: Path) -> Iterator[str]:
    """Doxygen is silent on enumerators, on a header with no @file, and on a name that is gone."""
    known = {page.stem for page in man.iterdir()} | set(DECORATION_NAMES)
    for header in headers:
        for number, line in enumerate(header.read_text().splitlines(), 1):
            for name in PUBLIC_NAME.findall(line):
                if name not in known and not GUARD.fullmatch(name):
                    known.add(name)
                    yield f"{header}:{number}: {name} is not documented, or does not exist"


def leaks(folder: Path) -> Iterator[str]:
    paths = "|".join(re.escape(f"{path}/") for path in (Path.cwd(), folder, "/include"))
    leak = re.compile(rf"\b(?i:ms_)?(?i:private_)\w+|\bms__\w+|(?<![\w.])(?:{paths})")
    for page in [*folder.glob("man/man3/*.3"), *folder.glob("html/*.html")]:
        if found := leak.search(page.read_text()):
            yield f"{page.relative_to(folder)} shows {found[0]}"


def main() -> None:
    folder, version, header_folders = Path(sys.argv[1]), sys.argv[2], sys.argv[3:]
    headers = sorted(header for each in header_folders for header in Path(each).rglob("*.h"))
    warnings = run_doxygen(folder, version, header_folders)
    finish_man_pages(folder / "man/man3")
    for page in folder.glob("html/*.html"):
        page.write_text(restored_text(page, quote="&quot;"))
    for flaw in [*warnings, *names_without_page(headers, folder / "man/man3"), *leaks(folder)]:
        print(flaw.removeprefix(f"{Path.cwd()}/"))


if __name__ == "__main__":
    main()
