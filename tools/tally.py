"""Prints 'N passed, N failed' for one `bazel test`, and exits 1 if anything failed.

usage: tally.py BUILD_EVENT_JSON_FILE BAZEL_EXIT_STATUS

A line that begins 'FAILED: ' comes first for each program that failed.
Each cmocka case counts as one test, and so does each program that is not a cmocka suite.
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlparse


def count_run(log: str, succeeded: bool) -> tuple[int, int]:
    """Counts one run of one program. A case that began and gave no verdict has failed."""
    marks = Counter(re.findall(r"\[ +(RUN|OK) +\] ", log))
    skipped = sum(map(int, re.findall(r"\[ +SKIPPED +\] (\d+) test\(s\)", log)))
    if succeeded:
        return (marks["OK"] if marks else 1), 0
    return marks["OK"], max(1, marks["RUN"] - marks["OK"] - skipped)


def reason(log: str) -> str:
    """The lines that name a failure: a verdict, a failed assertion or a sanitizer's summary."""
    lines = re.findall(r"^(?:\[ +(?:FAILED|ERROR|LINE) +\]|FAIL:|\w+Error|SUMMARY:).*", log, re.M)
    return " | ".join(list(dict.fromkeys(lines))[:4] or log.splitlines()[-2:])


def count_events(events: Path) -> tuple[int, int]:
    passed = failed = 0
    for event in map(json.loads, events.read_text().splitlines()):
        if result := event.get("testResult"):
            log = "".join(
                Path(unquote(urlparse(output["uri"]).path)).read_text(errors="replace")
                for output in result.get("testActionOutput", [])
                if output["name"] == "test.log"
            )
            good, bad = count_run(log, result.get("status") == "PASSED")
            if bad:
                print(f"FAILED: {event['id']['testResult']['label']}: {reason(log)}")
            passed += good
            failed += bad
    return passed, failed


def main() -> None:
    passed, failed = count_events(Path(sys.argv[1]))
    if int(sys.argv[2]) != 0:
        failed = max(1, failed)  # a build that fails leaves no test result
    print(f"{passed} passed, {failed} failed")
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
