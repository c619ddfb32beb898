#!/usr/bin/env python3
"""The metrics and the trace, as other programs read them.

usage: [PROMTOOL=PROGRAM] formats_test.py SUBJECT
"""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from decimal import Decimal
from pathlib import Path
from typing import Any

SUBJECT = sys.argv[1]
ODD_NAME = 'say "hi"\\\n\t\ufffd\u00e9'

Event = dict[str, Any]


def play(scene: str, **variables: str) -> subprocess.CompletedProcess[str]:
    """Output that is not valid UTF-8 fails here."""
    environment = os.environ | variables
    return subprocess.run(
        [SUBJECT, scene], capture_output=True, encoding="utf-8", env=environment, check=True
    )


def promtool_accepts(text: str) -> bool:
    command = [os.environ.get("PROMTOOL", "promtool"), "check", "metrics"]
    return subprocess.run(command, input=text.encode(), check=False).returncode == 0


class Trace:
    def __init__(self, text: str) -> None:
        self.events: list[Event] = json.loads(text, parse_float=Decimal)["traceEvents"]
        self.titles = {
            event["tid"]: event["args"] for event in self.events if event["name"] == "thread_name"
        }

    def of(self, phase: str, category: str) -> list[Event]:
        return [each for each in self.events if (each["ph"], each.get("cat")) == (phase, category)]

    def task_at(self, event: Event) -> Event | None:
        for run in self.of("X", "task"):
            if run["tid"] == event["tid"] and run["ts"] <= event["ts"] < run["ts"] + run["dur"]:
                return run
        return None

    def arrows(self) -> list[tuple[str, str, str]]:
        """Each one's waker, cause and woken task."""
        wakes = {(wake["tid"], wake["ts"]): wake for wake in self.of("X", "wake")}
        starts = {start["id"]: start for start in self.of("s", "wake")}
        arrows = []
        for end in self.of("f", "wake"):
            start = starts.pop(end["id"])
            wake, woken = wakes[start["tid"], start["ts"]], self.task_at(end)
            assert woken and woken["args"] == wake["args"] and start["ts"] <= end["ts"]
            waker = self.task_at(start) or self.titles[start["tid"]]
            arrows.append((waker["name"], wake["name"], woken["name"]))
        assert not starts
        return arrows


class Metrics(unittest.TestCase):
    def test_promtool_accepts_them_and_would_refuse_a_bare_name(self) -> None:
        text = play("metrics").stdout
        self.assertTrue(promtool_accepts(text))
        self.assertFalse(promtool_accepts(text.replace('\\"', '"')))

    def test_each_scheduler_has_series_of_its_own(self) -> None:
        lines = [line for line in play("metrics").stdout.split("\n")[:-1] if line[0] != "#"]
        samples = dict(line.rsplit(" ", 1) for line in lines)
        self.assertEqual(len(samples), len(lines))
        odd = '{scheduler="say \\"hi\\"\\\\\\n\ufffd\ufffd\u00e9",id='
        for family in ("admissions", "rejections"):
            prefix = f"mstasks_scheduler_{family}_total"
            found = {odd in key: value for key, value in samples.items() if prefix in key}
            self.assertEqual(found, {True: "1", False: "0"})
        self.assertEqual(samples["mstasks_tasks_finished_total"], "1")
        self.assertEqual(samples['mstasks_threads{kind="worker"}'], "2")
        self.assertGreaterEqual(int(samples["mstasks_timer_lateness_seconds_count"]), 1)


class Traces(unittest.TestCase):
    def test_each_worker_has_a_track_of_slices_that_never_overlap(self) -> None:
        trace = Trace(play("trace").stdout)
        self.assertLessEqual({"worker 0", "worker 1"}, {t["name"] for t in trace.titles.values()})
        runs = trace.of("X", "task")
        names = {run["name"] for run in runs}
        self.assertEqual(names, {ODD_NAME, "sender", "guest of a thread", "chores"})
        for run in runs:
            self.assertIs(trace.task_at(run), run)

    def test_arrows_come_from_tasks_threads_and_timers(self) -> None:
        arrows = Trace(play("trace").stdout).arrows()
        self.assertIn(("sender", "wake", ODD_NAME), arrows)
        self.assertIn(("other threads", "wake", "guest of a thread"), arrows)
        self.assertIn(("timer", "chores"), [arrow[1:] for arrow in arrows])

    def test_a_full_ring_keeps_its_newest_events_and_no_loose_arrow(self) -> None:
        trace = Trace(play("wrapped").stdout)
        slices = trace.of("X", "task") + trace.of("X", "wake")
        for track in trace.titles:
            self.assertLessEqual(sum(each["tid"] == track for each in slices), 50)
        self.assertGreater(sum(title["events_dropped"] for title in trace.titles.values()), 0)
        self.assertIn("woken long ago", {run["name"] for run in trace.of("X", "task")})
        self.assertEqual({name for _, _, name in trace.arrows()}, {"\u20ac" * 20})

    def test_the_variable_traces_each_runtime_to_a_file_of_its_own(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            self.assertEqual(play("two_runtimes", MSTASKS_TRACE=f"{folder}/trace").stderr, "")
            traces = {path.name: Trace(path.read_text("utf-8")) for path in Path(folder).iterdir()}
        self.assertEqual(set(traces), {"trace", "trace.2"})
        self.assertIn(("sender", "wake", ODD_NAME), traces["trace"].arrows())
        self.assertEqual({run["name"] for run in traces["trace.2"].of("X", "task")}, {"task"})

    def test_a_path_that_cannot_be_written_is_told_of_and_stops_nothing(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            path = f"{folder}/missing/trace"
            errors = play("two_runtimes", MSTASKS_TRACE=path).stderr
        self.assertIn(f"MSTASKS_TRACE: no trace goes to {path}: No such file", errors)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
