#!/usr/bin/env python3
"""Every feature passes its own check from both callers, and the options do what they say.

usage: features_test.py PROGRAM LIBRARY
"""

import json
import subprocess
import sys
from typing import Any

PROGRAM, LIBRARY = sys.argv[1:]


def output(*options: str) -> str:
    return subprocess.check_output([PROGRAM, "--least-ms=1", *options], text=True)


def measure(*options: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in output("--json", *options).splitlines()]


for wrong, status in {"--size=0": 2, "--workers=x": 2, "--caller=x": 2, "--x": 2, "x": 3}.items():
    assert subprocess.run([PROGRAM, wrong], capture_output=True).returncode == status, wrong

features = [line.split()[0] for line in output("--help").split("item is:\n")[1].splitlines()]
# Threads share a round from 1000 items. Both libraries have the same code, so one does that.
sizes = [10, 1003] if LIBRARY == "static" else [10]
cells = measure(*(f"--size={size}" for size in sizes))
assert features
assert [(cell["feature"], cell["caller"], cell["n"]) for cell in cells] == [
    (feature, caller, n) for feature in features for caller in ("task", "threads") for n in sizes
]
assert all(cell["value"] > 0 and cell["library"] == LIBRARY for cell in cells)

# No machine runs two thousand million rounds in a millisecond.
huge = ["repeat", "--caller=task", "--size=2000000000", "--most-ms=1"]
(shrunk,) = measure(*huge, "--workers=3")
assert shrunk["n"] < shrunk["size"] == 2_000_000_000 and shrunk["workers"] == 3
assert "@" in output(*huge).splitlines()[-1]
