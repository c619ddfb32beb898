#!/usr/bin/env python3
"""Both echo servers, with nc as the client."""

import random
import subprocess
import unittest

from support import HOST, PATIENCE, Server, command_of, main, reset, run_client


def netcat(server: Server, text: bytes) -> bytes:
    return run_client("nc.openbsd", "-N", "-n", HOST, str(server.port), text=text)


class Echo(unittest.TestCase):
    def test_a_megabyte_comes_back_beside_an_idle_client_and_one_that_resets(self) -> None:
        text = random.Random(1).randbytes(1 << 20)
        for example in ("echo", "echo_effects"):
            with self.subTest(example):
                server = Server(self, example)
                idle = server.connect()
                reset(server.connect())
                self.assertTrue(netcat(server, text) == text)
                idle.sendall(b"x")
                self.assertEqual(idle.recv(1), b"x")
                server.stop()
                self.assertEqual(idle.recv(1), b"")

    def test_once_exits_when_its_client_has_left(self) -> None:
        server = Server(self, "echo_effects", "--once")
        self.assertEqual(netcat(server, b"hello\n"), b"hello\n")
        server.join()

    def test_a_bad_option_and_a_port_in_use_are_explained(self) -> None:
        taken = f"--port={Server(self, 'echo').port}"
        for option, status, complaint in (
            ("--port=65536", 2, "bad option"),
            ("--port=1x", 2, "bad option"),
            ("--once", 2, "bad option"),
            (taken, 1, "cannot listen"),
        ):
            command = command_of("echo", option)
            ended = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
            self.assertEqual(ended.returncode, status)
            self.assertIn(complaint, ended.stderr)


if __name__ == "__main__":
    main()
