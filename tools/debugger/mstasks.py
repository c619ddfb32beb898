"""Shows the tasks of a program that uses mstasks, in a live process or a core file.

    (gdb) source PREFIX/share/mstasks/mstasks.py
    (gdb) help mstasks

It needs the library's symbols but not its debugging information: executor/inspect/debugger.c says
where the fields are. Registers cannot be set in a core file, so an unwinder tells gdb that the
selected thread's innermost frame was called by the task.
"""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple

import gdb  # type: ignore[import-untyped]
from gdb.unwinder import Unwinder, register_unwinder  # type: ignore[import-untyped]

FIELD = struct.Struct("<48sQQ")
WAITING_AND_PARKED = 2 | 16  # see executor/wait.c
SMALLEST_STACK = 32 << 10  # see executor/fiber.h
LONGEST_TEXT = 256


class Saved(NamedTuple):
    """What lib/context_*.S leaves on a suspended stack: its size, and each register's word."""

    size: int
    words: dict[str, int]
    stack_pointer: str


SAVED = {
    "i386:x86-64": Saved(
        64, {"r15": 1, "r14": 2, "r13": 3, "r12": 4, "rbx": 5, "rbp": 6, "rip": 7}, "rsp"
    ),
    "aarch64": Saved(176, {f"x{19 + word}": word for word in range(12)} | {"pc": 11}, "sp"),
}


def read(address: int, size: int) -> bytes:
    return bytes(gdb.selected_inferior().read_memory(address, size))


def read_number(address: int, size: int = 8) -> int:
    return int.from_bytes(read(address, size), "little")


def read_text(address: int) -> str:
    """Escapes what would not be printable between quotes."""
    text = b""
    while address and len(text) < LONGEST_TEXT and (byte := read(address + len(text), 1)) != b"\0":
        text += byte
    return repr(b"'\"" + text)[5:-1].replace("\\'", "'").replace('"', '\\"')


def address_of(symbol: str) -> int:
    try:
        return int(gdb.parse_and_eval(f"(unsigned long) &{symbol}"))
    except gdb.error as error:
        raise gdb.GdbError("mstasks is not loaded, or its symbols are stripped.") from error


class Library:
    """The library's data in the selected inferior."""

    def __init__(self) -> None:
        self.fields: dict[str, tuple[int, int]] = {}
        table = address_of("ms__debugger_fields")
        while (entry := FIELD.unpack(read(table, FIELD.size)))[2]:
            self.fields[entry[0].rstrip(b"\0").decode()] = entry[1:]
            table += FIELD.size

    def get(self, address: int, field: str) -> int:
        offset, size = self.fields[field]
        return read_number(address + offset, size)

    def chain(self, address: int, link: str) -> Iterator[int]:
        while address:
            yield address
            address = self.get(address, link)

    def tasks(self) -> list[int]:
        """The fibers that have a task, by id."""
        first = read_number(address_of("ms__debugger_runtimes"))
        found = [
            (task, fiber)
            for runtime in self.chain(first, "ms_runtime.inspection.next_runtime")
            for fiber in self.chain(
                self.get(runtime, "ms_runtime.fibers.lh_first"), "fiber.all.le_next"
            )
            if (task := self.get(fiber, "fiber.id"))
        ]
        return [fiber for _, fiber in sorted(found)]

    def tasks_with(self, word: str) -> list[int]:
        """A task's stolen forks share its id."""
        fibers = [fiber for fiber in self.tasks() if str(self.get(fiber, "fiber.id")) == word]
        if not fibers:
            raise gdb.GdbError(f"No task that has begun has the id '{word}'.")
        return fibers

    def worker_running(self, fiber: int) -> int:
        worker = self.get(fiber, "fiber.strand.lane")
        is_saved = self.get(fiber, "fiber.context.stack_pointer")
        return 0 if is_saved else worker

    def describe(self, fiber: int) -> str:
        if worker := self.worker_running(fiber):
            state = f"running on worker {self.get(worker, 'worker.lane.index')}"
        elif self.get(fiber, "fiber.strand.wait") & WAITING_AND_PARKED == WAITING_AND_PARKED:
            state = f"parked in {read_text(self.get(fiber, 'fiber.strand.where'))}"
        else:
            state = "ready"
        name = read_text(self.get(fiber, "fiber.name"))
        line = f'task {self.get(fiber, "fiber.id")} "{name}" is {state}'
        if not (owner := self.get(fiber, "fiber.owner")):
            return f"a fork of {line}"
        kind = read_text(self.get(self.get(owner, "owner.kind"), "owner_kind.name"))
        line += f", in {kind} {self.get(owner, 'owner.id')}"
        name = read_text(self.get(owner, "owner.name"))
        return f'{line} "{name}"' if name else line


class FrameId(NamedTuple):
    sp: gdb.Value
    pc: gdb.Value


class TaskUnwinder(Unwinder):  # type: ignore[misc]
    """While `context` is set, makes it the caller of the frame whose stack pointer is `top`."""

    def __init__(self) -> None:
        super().__init__("mstasks")
        self.context = self.top = 0

    def __call__(self, frame: gdb.PendingFrame) -> gdb.UnwindInfo | None:
        if not self.context or int(frame.read_register("sp")) != self.top:
            return None
        saved = SAVED[frame.architecture().name()]

        def value(register: str, number: int) -> gdb.Value:
            return gdb.Value(number.to_bytes(8, "little"), frame.read_register(register).type)

        info = frame.create_unwind_info(FrameId(value("sp", self.context), value("pc", 0)))
        for register, word in saved.words.items():
            info.add_saved_register(register, value(register, read_number(self.context + 8 * word)))
        info.add_saved_register(saved.stack_pointer, value("sp", self.context + saved.size))
        return info


UNWINDER = TaskUnwinder()


def thread_of(library: Library, worker: int) -> gdb.InferiorThread:
    wanted = library.get(worker, "worker.vitals.thread_id")
    for thread in gdb.selected_inferior().threads():
        if thread.ptid[1] == wanted:
            return thread
    raise gdb.GdbError(f"gdb has no thread with the LWP {wanted}.")


@contextmanager
def visiting(library: Library, fiber: int) -> Iterator[gdb.Frame]:
    """Selects the task's innermost frame, and gives it."""
    thread = gdb.selected_thread()
    try:
        if worker := library.worker_running(fiber):
            thread_of(library, worker).switch()
            frame = gdb.newest_frame()
        else:
            UNWINDER.top = int(gdb.newest_frame().read_register("sp"))
            UNWINDER.context = library.get(fiber, "fiber.context.stack_pointer")
            gdb.invalidate_cached_frames()
            frame = gdb.newest_frame()
            while int(frame.read_register("sp")) == UNWINDER.top:
                frame = frame.older()
        frame.select()
        yield frame
    finally:
        UNWINDER.context = 0
        gdb.invalidate_cached_frames()
        thread.switch()


def list_tasks(library: Library, _argument: str) -> None:
    """List the tasks that have begun.
    Usage: mstasks tasks"""
    for fiber in library.tasks():
        print(library.describe(fiber))


def show_stacks(library: Library, argument: str) -> None:
    """Show the stack of one task, or of each.
    Usage: mstasks backtrace [ID]"""
    for fiber in library.tasks_with(argument) if argument else library.tasks():
        print(library.describe(fiber))
        with visiting(library, fiber) as frame:
            while frame:
                source = frame.find_sal()
                place = f" at {source.symtab.filename}:{source.line}" if source.symtab else ""
                # With no debugging information, gdb takes ms__wait for Ada's ms.wait.
                name = re.sub(r"^ms\.", "ms__", frame.name() or "??")
                print(f"  #{frame.level():<2} {frame.pc():#x} in {name}{place}")
                frame = frame.older()


def apply_command(library: Library, argument: str) -> None:
    """Run a command with a task's stack in place of the thread's.
    Usage: mstasks apply ID COMMAND
    For example: mstasks apply 300 frame apply level 4 info locals"""
    word, _, command = argument.partition(" ")
    for fiber in library.tasks_with(word):
        with visiting(library, fiber):
            gdb.execute(command)


def loaded_segments(core: BinaryIO) -> list[tuple[int, int, int]]:
    """Each one's offset in the file, address and size."""
    table, count = struct.unpack("<32xQ16xH", core.read(58))
    core.seek(table)
    headers = struct.iter_unpack("<I4xQQ8xQ16x", core.read(56 * count))
    return [(offset, address, size) for kind, offset, address, size in headers if kind == 1]


def write_core(library: Library, path: str) -> None:
    """Write a core file that has the tasks' stacks.
    Usage: mstasks gcore FILE
    gdb's own gcore may give up on a mapping at its first guard region."""
    if not path:
        raise gdb.GdbError("Name a file to write.")
    path = os.path.expanduser(path)
    gdb.execute(f"gcore {path}")
    with open(path, "r+b") as core:
        segments = loaded_segments(core)
        for fiber in library.tasks():
            bottom = library.get(fiber, "fiber.stack.bottom")
            top = bottom + (SMALLEST_STACK << library.get(fiber, "fiber.stack_class"))
            used = library.get(fiber, "fiber.context.stack_pointer")
            start = bottom if library.worker_running(fiber) else used
            for offset, address, size in segments:
                if address <= start and top <= address + size:
                    core.seek(offset + start - address)
                    core.write(read(start, top - start))


def add_command(name: str, function: Callable[[Library, str], None]) -> None:
    class Command(gdb.Command):  # type: ignore[misc]
        __doc__ = function.__doc__

        def invoke(self, argument: str, _from_terminal: bool) -> None:
            self.dont_repeat()
            function(Library(), argument.strip())

    Command(f"mstasks {name}", gdb.COMMAND_STACK)


class Prefix(gdb.Command):  # type: ignore[misc]
    """Look at the tasks of mstasks."""


register_unwinder(None, UNWINDER, replace=True)
Prefix("mstasks", gdb.COMMAND_STACK, prefix=True)
add_command("tasks", list_tasks)
add_command("backtrace", show_stacks)
add_command("apply", apply_command)
add_command("gcore", write_core)
