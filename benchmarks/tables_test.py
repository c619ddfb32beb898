#!/usr/bin/env python3
"""The page gets the stored figures between its markers, shows a loss, and keeps its own text."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

TABLES = sys.argv[1]
FIGURES = {"product": {"value": 40.0}, "go": {"value": 10.0}}
ROW = {"workload": "spawn", "unit": "ns", "figures": FIGURES, "best": "go", "ratio": 0.25}

with tempfile.TemporaryDirectory() as folder:
    page = Path(folder, "performance.md")
    before = "Above\n<!-- begin compare -->\nstale\n<!-- end compare -->\nBelow\n"
    page.write_text(before)
    Path(folder, "compare.jsonl").write_text(json.dumps(ROW))
    command = [TABLES, "--results", folder, "--docs", folder]
    for _ in range(2):
        subprocess.run(command, check=True)
    after = page.read_text()
    assert after.count("| `spawn` | ns | Go | **0.25, behind** | 40.0 | 10.0 |") == 1
    assert "stale" not in after
    assert after.split("<!-- begin compare")[0] == before.split("<!-- begin compare")[0]
    assert after.split("<!-- end compare")[1] == before.split("<!-- end compare")[1]

    page.write_text("No markers.")
    assert subprocess.run(command, capture_output=True).returncode == 1
    assert page.read_text() == "No markers."
