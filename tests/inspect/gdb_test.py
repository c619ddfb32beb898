#!/usr/bin/env python3
"""The gdb script, on a live process and on its core file.

usage: gdb_test.py SCRIPT STATIC_SUBJECT SHARED_SUBJECT
"""

import re
import subprocess
import sys
import tempfile
import unittest

SCRIPT, STATIC_SUBJECT, SHARED_SUBJECT = sys.argv[1:]
OWNER = r', in scheduler \d+ "chores"\n'
PARKED = re.escape(r'"say \"hi\"\\\n\t\xff\xc3\xa9" is parked in ms_channel_recv') + OWNER
RUNNING = r'"spinner" is running on worker \d' + OWNER
FRAMES = r"(?:  #.*\n)*?"
LOOK = ["mstasks tasks", "mstasks backtrace", "echo own stack\\n", "backtrace"]


def debug(arguments: list[str], commands: list[str]) -> str:
    command = ["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-x", SCRIPT]
    command += [word for each in commands for word in ("-ex", each)] + arguments
    return subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    ).stdout


def stack(*functions: str) -> str:
    return "".join(rf"{FRAMES}  #.* in {function}\b.*\n" for function in functions)


class Script(unittest.TestCase):
    def check_sight(self, output: str) -> None:
        self.assertRegex(output, rf"task \d+ {PARKED}task \d+ {RUNNING}")
        self.assertRegex(output, PARKED + stack("receive_one", "receive", "ms__fiber_main"))
        self.assertRegex(output, RUNNING + stack("spin", "ms__fiber_main"))
        self.assertRegex(output, r"(?s)own stack\n.* in get_stuck")

    def check_live_and_core(self, subject: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            core = f"{folder}/core"
            live = debug([subject], ["run stuck", *LOOK, f"mstasks gcore {core}"])
            self.check_sight(live)
            (task,) = set(re.findall(rf"task (\d+) {PARKED}", live))
            more = [f"mstasks apply {task} backtrace", "mstasks backtrace 1"]
            dead = debug([subject, core], more + LOOK)
        self.check_sight(dead)
        self.assertRegex(dead, r"\n#\d+ .* in receive_one \(\)")
        self.assertIn("No task that has begun has the id '1'.", dead)

    def test_it_shows_tasks_and_stacks_in_the_static_library(self) -> None:
        self.check_live_and_core(STATIC_SUBJECT)

    def test_it_shows_tasks_and_stacks_in_the_shared_library(self) -> None:
        self.check_live_and_core(SHARED_SUBJECT)

    def test_it_says_so_if_the_library_is_not_there(self) -> None:
        self.assertIn("mstasks is not loaded", debug([], ["mstasks tasks"]))


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
