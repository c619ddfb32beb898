"""Reads what benchmarks/report has stored."""

import argparse
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PERCENTILES = {"p50": "p50", "p90": "p90", "value": "p99", "p999": "p99.9"}
NAMES = {
    "product": "mstasks",
    "go": "Go",
    "libuv": "libuv",
    "rayon": "Rayon",
    "tbb": "oneTBB",
    "tokio": "Tokio",
    "tokio-dq": "Tokio's DelayQueue",
}


def folders(description: str | None) -> tuple[Path, Path]:
    """Gives the folders of results and of docs that the command line names."""
    here = Path(__file__).parent
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--results", type=Path, default=here / "results")
    parser.add_argument("--docs", type=Path, default=here.parent / "docs")
    args = parser.parse_args()
    if not args.results.is_dir():
        parser.error(f"{args.results} is no folder; benchmarks/report makes it")
    return args.results, args.docs


def load(results: Path, part: str) -> list[Json]:
    """Gives nothing if that part has not been run."""
    file = results / f"{part}.jsonl"
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


def grouped(rows: Iterable[Json], key: str) -> dict[Any, list[Json]]:
    groups: dict[Any, list[Json]] = {}
    for row in rows:
        groups.setdefault(row[key], []).append(row)
    return groups


def latency_rows(comparison: list[Json]) -> list[Json]:
    return [row for row in comparison if "p50" in row["figures"]["product"]]


def short_count(count: int) -> str:
    for size, letter in ((1_000_000, "M"), (1_000, "k")):
        if count % size == 0:
            return f"{count // size}{letter}"
    return str(count)
