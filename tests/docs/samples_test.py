#!/usr/bin/env python3
"""Compiles every C sample in the manual, and runs each that has a main.

usage: samples_test.py COMPILER_JSON PAGE...

A sample is a block fenced as `c`. It is a whole file, with its own includes.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

SAMPLE = re.compile(r"^ *```+ *c *\n(.*?)^ *```", re.M | re.S | re.I)
FLAGS = ["-std=gnu11", "-O1", "-Wall", "-Wextra", "-Werror", "-Wno-unused-function"]


def samples(page: Path) -> Iterator[tuple[str, str]]:
    """Gives each sample's place, and source text whose errors point into the page."""
    text = page.read_text()
    for match in SAMPLE.finditer(text):
        line = text.count("\n", 0, match.start(1)) + 1
        yield f"{page}:{line}", f'#line {line} "{page}"\n{match[1]}'


def works(source: str, compiler: dict[str, list[str]]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        file, program = Path(folder, "sample.c"), Path(folder, "sample")
        file.write_text(source)
        command = [*compiler["compile"], *FLAGS, str(file), "-o", str(program)]
        if not re.search(r"\bmain\s*\(", source):
            return subprocess.call([*command, "-c"]) == 0
        return (
            subprocess.call([*command, *compiler["link"], "-lcmocka"]) == 0
            and subprocess.call([program], cwd=folder, timeout=60) == 0
        )


def main() -> None:
    compiler = json.loads(Path(sys.argv[1]).read_text())
    verdicts = []
    for page in sys.argv[2:]:
        for place, source in samples(Path(page)):
            # As cmocka prints them, so that each sample counts as a test.
            print(f"[ RUN      ] {place}", flush=True)
            verdicts.append(works(source, compiler))
            print(f"[{'       OK ' if verdicts[-1] else '  FAILED  '}] {place}", flush=True)
    if not verdicts:
        sys.exit("the manual has no C sample")
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
