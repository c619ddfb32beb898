"""Copies the library and the scenarios for the checker, keeping every line in its place.

usage: adapt.py BUGS_TOML OUTPUT_FOLDER FILE...

The copy has smaller queues, a slot for each modelled thread in place of each thread-local
variable, and every bug of BUGS_TOML behind a switch. What no longer fits the source is written to
OUTPUT_FOLDER/bugs.c, where it fails a test.
"""

import json
import re
import sys
import tomllib
from pathlib import Path

Sources = dict[str, str]

# Small enough that a few operations fill, spill and wrap them, and that a run is cheap to set up.
CONSTANTS = {
    "BATCH_SIZE": 2,
    "SWEEP_SIZE": 2,
    "DEQUE_SIZE": 4,
    "FIFO_RING_SIZE": 4,
    "POOL_CACHE_SIZE": 8,
    "SLAB_SIZE": 8192,
    "CHUNK_TARGET_SIZE": 512 << 10,
    "ID_BLOCK_SIZE": 4,
    "CELLS_PER_LINE": 2,
    "ID_SHARDS": 2,
    "EXTRA_STRIPES": 0,
    "CREDIT_BATCH": 2,
    "LINKS_BEFORE_BRANCHING": 2,
    "SUBMIT_STRETCH": 2,
    "SEARCH_ROUNDS": 2,
    # ms__back_off() always naps, which is how the checker knows that a thread spins.
    "SPINS": 0,
}

REWRITES = {
    r"(#define ASAN_POISON_MEMORY_REGION)\(.*": r"\1 model_retire",
    r"(#define ASAN_UNPOISON_MEMORY_REGION)\(.*": r"\1 model_revive",
    r'#include "((lib|timers|executor|api|tests/checker/scenarios)/)': (
        r'#include "tests/checker/adapted/\1'
    ),
} | {rf"\b({name}) = [^,}}\n]+": rf"\1 = {value}" for name, value in CONSTANTS.items()}


def rewrite(sources: Sources, pattern: str, replacement: str) -> bool:
    total = 0
    for name, text in sources.items():
        sources[name], count = re.subn(pattern, replacement, text)
        total += count
    return total > 0


def spread_thread_locals(text: str) -> str:
    text = re.sub(r"_Thread_local ([^;]*ms__running);", r"\1[MOST_THREADS];", text)
    text = re.sub(r"\bms__running\b(?!\[)", r"\g<0>[model_thread()]", text)
    while found := re.search(r"static _Thread_local ([^;=]*?)(\w+);", text):
        kind, name = found.groups()
        rest = re.sub(
            rf"(?<![.>]){name}\b(?<!\w{name})", r"\g<0>[model_thread()]", text[found.end() :]
        )
        text = f"{text[: found.start()]}static {kind}{name}[MOST_THREADS];{rest}"
    return text


def plant(sources: Sources, number: int, bug: dict[str, str]) -> str:
    """Puts one bug behind its switch. Returns why it cannot, or ''."""
    file, function = bug["in"].split()
    text = sources.get(file, "")
    body = re.search(rf"^\w[^\n;]*\b{function}\([^;{{]*\{{\n(.*?)^\}}", text, re.M | re.S)
    if not body:
        return f"{file} has no function {function}"
    pattern = re.compile(r"\s+".join(map(re.escape, bug["replace"].split())))
    matches = list(pattern.finditer(text, *body.span(1)))
    if len(matches) != 1:
        return f"{function} has `{bug['replace']}` {len(matches)} times"
    start, end = matches[0].span()
    switch = f"(is_planted({number}) ? ({bug['with']}) : ({text[start:end]}))"
    sources[file] = text[:start] + switch + text[end:]
    return ""


def table(rows: list[tuple[str, str, str]], stale: list[str]) -> str:
    entries = "".join(f"    {{{', '.join(map(json.dumps, row))}}},\n" for row in rows)
    return (
        '#include "tests/checker/bugs.h"\n'
        f"const struct bug bugs[] = {{\n{entries}    {{0}}}};\n"
        f"const char stale_adaptations[] = {json.dumps('; '.join(stale))};\n"
    )


def main() -> None:
    bugs = tomllib.loads(Path(sys.argv[1]).read_text())
    folder = Path(sys.argv[2])
    sources = {name: Path(name).read_text() for name in sys.argv[3:]}
    rows = [
        (f"planted_{name}", bug["caught_by"], plant(sources, number, bug))
        for number, (name, bug) in enumerate(bugs.items())
    ]
    stale = [old for old, new in REWRITES.items() if not rewrite(sources, old, new)]
    for name, text in sources.items():
        first = '#include "tests/checker/redirect.h"\n' if name.endswith(".c") else ""
        adapted = spread_thread_locals(text)
        if "_Thread_local" in adapted:
            stale.append(f"a thread-local variable in {name}")
        (folder / name).write_text(f'{first}#line 1 "{name}"\n{adapted}')
    (folder / "bugs.c").write_text(table(rows, stale))


if __name__ == "__main__":
    main()
