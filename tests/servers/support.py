"""Starts the example servers and talks to them. Every connection is to 127.0.0.1.

A test program's one argument is the back end: `epoll` or `fastest`.
"""

import re
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
import unittest
from collections.abc import Callable

HOST = "127.0.0.1"
PATIENCE = 30.0  # seconds; only a failing test waits this long
WANTS_EPOLL = sys.argv[1] == "epoll"


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the condition never held")
        time.sleep(0.005)


def run_client(*command: str, text: bytes = b"") -> bytes:
    return subprocess.check_output(command, input=text, timeout=PATIENCE)


def command_of(example: str, *options: str) -> list[str]:
    return [f"api/examples/servers/{example}", *["--epoll"] * WANTS_EPOLL, *options]


def reset(client: socket.socket) -> None:
    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    client.close()


def start_process(test: unittest.TestCase, *command: str) -> subprocess.Popen[str]:
    process = test.enterContext(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    test.addCleanup(process.kill)
    return process


class Server:
    """An example, which must exit with 0 by the end of the test: a sanitizer's report fails it."""

    def __init__(self, test: unittest.TestCase, example: str, *options: str) -> None:
        self.test = test
        self.process = start_process(test, *command_of(example, *options))
        assert self.process.stdout
        self.last_line = self.process.stdout.readline()
        banner = re.fullmatch(r"listening on 127\.0\.0\.1:(\d+) with (\w+)\n", self.last_line)
        assert banner and (banner[2] == "epoll" or not WANTS_EPOLL), self.last_line
        self.port = int(banner[1])
        self.reader = threading.Thread(target=self.follow_output, daemon=True)
        self.reader.start()
        test.addCleanup(self.stop)

    def follow_output(self) -> None:
        for line in self.process.stdout or []:
            self.last_line = line

    def connect(self) -> socket.socket:
        return self.test.enterContext(socket.create_connection((HOST, self.port), PATIENCE))

    def terminate(self) -> None:
        self.process.send_signal(signal.SIGTERM)

    def join(self) -> None:
        self.test.assertEqual(self.process.wait(PATIENCE), 0)
        self.reader.join()

    def stop(self) -> None:
        self.terminate()
        self.join()


def main() -> None:
    unittest.main(argv=[sys.argv[0], *sys.argv[2:]], verbosity=2)
