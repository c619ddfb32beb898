#!/usr/bin/env python3
"""What the headers accept and refuse, and which names the libraries export.

usage: interface_test.py COMPILER_JSON SHARED_LIBRARY
"""

import json
import re
import subprocess
import sys
import unittest
from pathlib import Path

COMPILER = json.loads(Path(sys.argv[1]).read_text())
SHARED_LIBRARY = sys.argv[2]
HEADERS = sorted(str(path).split("/include/")[1] for path in Path().glob("*/include/**/*.h"))
SYSTEM_HEADERS = ["sys/mman.h", "sys/mount.h"]


def includes(headers: list[str]) -> str:
    return "".join(f"#include <{header}>\n" for header in headers)


def compiler(source: str, *options: str) -> subprocess.CompletedProcess[str]:
    command = [*COMPILER["compile"], "-Wall", "-Wextra", "-Werror", *options, "-"]
    return subprocess.run(command, input=source, text=True, capture_output=True, check=False)


def errors(source: str, language: str = "c", standard: str = "c11") -> str:
    options = ["-S", "-o/dev/null", "-pedantic", f"-std={standard}", f"-x{language}"]
    return compiler(source, *options).stderr


def symbols(*arguments: str) -> set[str]:
    command = ["nm", "--defined-only", "--extern-only", "--format=just-symbols", *arguments]
    return set(subprocess.check_output(command, text=True).split())


class Headers(unittest.TestCase):
    def test_each_header_compiles_alone(self) -> None:
        self.assertIn("mstasks/types.h", HEADERS)
        for header in HEADERS:
            self.assertEqual(errors(includes([header])), "", header)

    def test_they_compile_before_and_after_the_system_headers_that_own_ms_names(self) -> None:
        for order in (HEADERS + SYSTEM_HEADERS, SYSTEM_HEADERS + HEADERS):
            self.assertEqual(errors(includes(order), standard="gnu11"), "")
            self.assertEqual(errors(includes(order), "c++", "c++17"), "")

    def test_they_include_nothing_from_concurrencykit(self) -> None:
        dependencies = compiler(includes(HEADERS), "-M", "-xc").stdout
        self.assertIn("mstasks/types.h", dependencies)
        self.assertNotIn("/ck_", dependencies)

    def check_refused(self, good: str, bad: str) -> None:
        template = includes(["mstasks.h", "stdlib.h"]) + "int use(ms_group *group) { %s; %s }"
        ending = "return group != NULL;"
        self.assertEqual(errors(template % (good, ending)), "")
        self.assertNotEqual(errors(template % (bad, ending)), "")

    def test_a_bare_number_is_no_duration(self) -> None:
        self.check_refused("if (ms_sleep(ms_millis(100))) abort()", "if (ms_sleep(100)) abort()")

    def test_a_duration_is_no_deadline(self) -> None:
        call = "if (ms_sleep_until(%s)) abort()"
        self.check_refused(call % "ms_clock_mark()", call % "ms_millis(1)")

    def test_only_the_result_of_a_close_may_be_ignored(self) -> None:
        self.check_refused("ms_group_close(group)", "ms_group_join(group)")

    def test_a_format_must_fit_its_arguments(self) -> None:
        self.check_refused('ms_fail(1, "%d", 1)', 'ms_fail(1, "%s", 1)')

    def test_a_cleanup_must_fit_its_argument(self) -> None:
        self.check_refused("MS_DEFER(ms_group_cancel, group)", "MS_DEFER(fclose, group)")
        self.check_refused("MS_SCOPED(group)", "MS_SCOPED(stdin)")


class Libraries(unittest.TestCase):
    def test_the_archive_defines_only_ms_names(self) -> None:
        names = symbols(*[word for word in COMPILER["link"] if word.endswith(".a")])
        self.assertIn("ms_run", names)
        self.assertEqual({name for name in names if not name.startswith("ms_")}, set())

    def test_the_shared_library_exports_only_what_the_headers_declare(self) -> None:
        declared = set(re.findall(r"\bms_\w+", compiler(includes(HEADERS), "-E", "-xc").stdout))
        names = symbols("--dynamic", SHARED_LIBRARY)
        self.assertIn("ms_run", names)
        self.assertEqual(names - declared, set())


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
