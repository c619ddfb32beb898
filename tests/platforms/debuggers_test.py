#!/usr/bin/env python3
"""Checks what sanitizers, Valgrind and gdb say about a user's task.

usage: debuggers_test.py MISTAKES_PROGRAM {plain,asan,tsan} [SUITE_FOR_VALGRIND...]
"""

import os
import re
import subprocess
import sys
import unittest

MISTAKES, BUILD, *SUITES = sys.argv[1:]
VALGRIND = ["valgrind", "-q", "--fair-sched=yes", "--leak-check=full", "--error-exitcode=99"]
# glibc's block for each thread that lives at exit, as the default runtime's do, is "possibly lost".
VALGRIND += ["--show-leak-kinds=definite,indirect", "--errors-for-leak-kinds=definite,indirect"]
PATTERNS = {"tests/socket_mock_test": "io_uring_takes_*"}


def run(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        env=os.environ | {"MSTASKS_TEST_SLOWDOWN": "100"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=240,
        check=False,
    )


class Reports(unittest.TestCase):
    def check_report(self, command: list[str], *parts: str) -> None:
        result = run(*command)
        self.assertNotEqual(result.returncode, 0, result.stdout)
        self.assertRegex(result.stdout, re.compile(".*".join(parts), re.S))

    @unittest.skipUnless(BUILD == "asan", "for another build")
    def test_asan_names_the_function_that_uses_freed_memory(self) -> None:
        frame = r"in users_use_after_free \S*mistakes.c:\d+"
        self.check_report(
            [MISTAKES, "use_after_free"], "heap-use-after-free", frame, "freed by", frame
        )

    @unittest.skipUnless(BUILD == "asan", "for another build")
    def test_lsan_does_not_scan_a_parked_task(self) -> None:
        self.check_report([MISTAKES, "exit_while_parked"], "leak of 12345", "users_block_at_exit")

    @unittest.skipUnless(BUILD == "tsan", "for another build")
    def test_tsan_names_the_functions_that_race(self) -> None:
        frame = r"#0 users_race \S*mistakes.c:\d+"
        self.check_report([MISTAKES, "race"], "data race", frame, "Previous", frame)

    @unittest.skipUnless(BUILD == "tsan", "for another build")
    def test_tsan_takes_tasks_of_one_worker_as_ordered(self) -> None:
        result = run(MISTAKES, "race_in_turns")
        self.assertEqual((result.returncode, result.stdout), (0, ""))

    @unittest.skipUnless(BUILD == "plain", "for another build")
    def test_valgrind_names_the_function_that_uses_freed_memory(self) -> None:
        frame = "users_use_after_free"
        self.check_report(
            [*VALGRIND, MISTAKES, "use_after_free"], "Invalid read", frame, "free'd", frame
        )

    @unittest.skipUnless(BUILD == "plain", "for another build")
    def test_valgrind_is_quiet_on_correct_tasks(self) -> None:
        self.assertTrue(SUITES)
        for suite in SUITES:
            with self.subTest(suite):
                result = run(*VALGRIND, suite, PATTERNS.get(suite, "*/2/task*"))
                self.assertEqual(result.returncode, 0, result.stdout)
                self.assertIn("[       OK ]", result.stdout)
                self.assertNotRegex(result.stdout, r"(==|--)\d+(==|--)")

    @unittest.skipUnless(BUILD == "plain", "for another build")
    def test_gdb_unwinds_a_task_to_a_clean_end(self) -> None:
        gdb = ["gdb", "-nx", "-batch", "-ex", "run", "-ex", "backtrace", "--args"]
        output = run(*gdb, MISTAKES, "trap").stdout
        frames = re.findall(r"^#\d+ +(?:0x\w+ in )?(\S+)", output, re.M)
        self.assertIn("users_trap", frames, output)
        self.assertRegex(frames[-1], r"^ms(__|\.)context_base$", output)  # gdb may read it as Ada
        self.assertNotIn("Backtrace stopped", output)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1], verbosity=2)
