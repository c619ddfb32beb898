#!/usr/bin/env python3
"""The HTTP server under wrk, and beside clients that behave badly."""

import os
import re
import resource
import select
import signal
import socket
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from http_support import HELLO, HttpServer, ask, get, post, read_response
from support import HOST, PATIENCE, main, reset, start_process, wait_until

CONNECTIONS = 1000


def is_connected_to(port: int) -> bool:
    """Whether any client still has a connection that it has not closed."""
    states = "01|08"  # ESTABLISHED and CLOSE_WAIT
    return bool(re.search(f":{port:04X} ({states}) ", Path("/proc/net/tcp").read_text()))


class Load(unittest.TestCase):
    def reserve_port(self) -> int:
        """wrk goes on connecting after the server has gone, and must find no other there."""
        holder = self.enterContext(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((HOST, 0))
        return int(holder.getsockname()[1])

    def test_sigterm_under_wrk_answers_every_accepted_request(self) -> None:
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 4 * CONNECTIONS), most))
        server = HttpServer(self, f"--port={self.reserve_port()}", "--timeout=60000")
        url = f"http://{HOST}:{server.port}/slow"
        wrk = start_process(self, "wrk", "-t1", f"-c{CONNECTIONS}", "-d60s", "-T60s", url)

        def is_under_load() -> bool:
            connections, accepted, answered = server.counts()
            return connections == CONNECTIONS and accepted > answered >= 3 * CONNECTIONS

        wait_until(is_under_load)
        server.stop()
        wait_until(lambda: not is_connected_to(server.port))
        wrk.send_signal(signal.SIGINT)
        report = wrk.communicate(timeout=PATIENCE)[0]
        print(server.last_line, report)
        connections, accepted, answered = server.counts()
        self.assertEqual((connections, answered), (0, accepted))
        self.assertIn(f" {accepted} requests in ", report)
        self.assertNotIn("Non-2xx", report)


def send_without_reading(client: socket.socket) -> None:
    until = time.monotonic() + PATIENCE
    while time.monotonic() < until:
        client.sendall(post(bytes(16384)))


class BadClients(unittest.TestCase):
    def test_clients_that_never_read_trickle_or_reset_lose_only_their_own(self) -> None:
        server = HttpServer(self, "--timeout=1200")
        good = server.connect()
        deaf = self.enterContext(ThreadPoolExecutor()).submit(
            send_without_reading, server.connect()
        )
        rude = server.connect()
        rude.sendall(get("/slow") + get("/")[:5])
        reset(rude)
        trickling = server.connect()
        for byte in get("/"):
            trickling.sendall(bytes([byte]))
            self.assertEqual(ask(good, get("/")), HELLO)
            if select.select([trickling], [], [], 1)[0]:
                break
        self.assertEqual(read_response(trickling).status, 408)
        trickling.close()
        self.assertIsInstance(deaf.exception(), ConnectionError)
        wait_until(lambda: server.counts().connections == 1)
        self.assertEqual(ask(good, get("/")), HELLO)

    def test_running_out_of_descriptors_only_delays_the_newcomers(self) -> None:
        server = HttpServer(self)
        good = server.connect()
        self.assertEqual(ask(good, get("/")), HELLO)
        folder = f"/proc/{server.process.pid}/fd"
        limits = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
        most = max(map(int, os.listdir(folder))) + 10
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (most, limits[1]))
        crowd = [server.connect() for _ in range(2 * most)]
        wait_until(lambda: len(os.listdir(folder)) == most)
        for client in crowd:
            client.sendall(get("/"))
        for _ in range(20):
            self.assertEqual(ask(good, get("/")), HELLO)
        self.assertEqual(select.select(crowd[-1:], [], [], 0)[0], [])
        for client in crowd:
            self.assertEqual(read_response(client), HELLO)
            client.close()


if __name__ == "__main__":
    main()
