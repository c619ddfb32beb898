"""Copies lines of 'OFFSET<tab>TEXT', with each offset turned into a source position.

usage: symbolize.py PROGRAM
"""

import re
import subprocess
import sys

# Frames that say only how a step is made, not what it is for.
PLUMBING = re.compile(r"/ck_|spinlock/|lib/(atomic|lock)\.h")


def positions(program: str, offsets: set[str]) -> dict[int, str]:
    command = ["addr2line", "--addresses", "--inlines", "--functions", "--pretty-print"]
    output = subprocess.check_output([*command, "-e", program, *offsets], text=True)
    found = {}
    for offset, body in re.findall(r"^0x(\w+): (.*(?:\n .*)*)", output, re.MULTILINE):
        frames = re.findall(r"(\w+) at (?:\S*/adapted/|/proc/self/cwd/)?(\S+)", body)
        frames = [frame for frame in frames if not PLUMBING.search(frame[1])] or frames
        found[int(offset, 16)] = " < ".join(f"{name} {place}" for name, place in frames[:2])
    return found


def main() -> None:
    lines = [line.rstrip("\n").split("\t") for line in sys.stdin]
    found = positions(sys.argv[1], {"0"} | {offset for offset, _ in lines})
    for offset, text in lines:
        print(f"{text:42} {found[int(offset, 16)]}")


if __name__ == "__main__":
    main()
