"""An HTTP client that sends exactly the bytes it is given, and back ends that a test plays."""

import re
import socket
import unittest
from typing import NamedTuple

from support import HOST, PATIENCE, Server


class Response(NamedTuple):
    status: int
    body: bytes
    closes: bool = False


class Counts(NamedTuple):
    connections: int
    accepted: int
    answered: int


HELLO = Response(200, b"hello\n")


def get(path: str) -> bytes:
    return f"GET {path} HTTP/1.1\r\nHost: test\r\n\r\n".encode()


def post(body: bytes) -> bytes:
    return b"POST /echo HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)


def read_head(peer: socket.socket) -> bytes:
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        byte = peer.recv(1)
        assert byte, f"the stream ended after {head!r}"
        head += byte
    return head


def read_response(client: socket.socket) -> Response:
    head, body = read_head(client), b""
    fields = re.fullmatch(rb"HTTP/1\.1 (\d+) .*\r\nContent-Length: (\d+)\r\n.*", head, re.S)
    assert fields, head
    while len(body) < int(fields[2]):
        chunk = client.recv(int(fields[2]) - len(body))
        assert chunk, "the body was cut short"
        body += chunk
    return Response(int(fields[1]), body, b"Connection: close\r\n" in head)


def ask(client: socket.socket, request: bytes) -> Response:
    client.sendall(request)
    return read_response(client)


class HttpServer(Server):
    def __init__(self, test: unittest.TestCase, *options: str) -> None:
        super().__init__(test, "http_server", "--report=10", *options)

    def counts(self) -> Counts:
        """As of the periodic job's latest report, or of the exit."""
        line = re.search(r"(\d+) connections, (\d+) accepted, (\d+) answered", self.last_line)
        return Counts(*map(int, line.groups())) if line else Counts(0, 0, 0)


class BackEnds:
    def __init__(self, test: unittest.TestCase) -> None:
        self.test = test
        self.listeners = [test.enterContext(socket.create_server((HOST, 0))) for _ in range(2)]
        users, orders = (listener.getsockname()[1] for listener in self.listeners)
        self.options = [f"--users={users}", f"--orders={orders}"]

    def take_requests(self) -> list[socket.socket]:
        """Returns once both have been asked, and neither has answered."""
        peers = []
        for listener in self.listeners:
            listener.settimeout(PATIENCE)
            peers.append(self.test.enterContext(listener.accept()[0]))
            peers[-1].settimeout(PATIENCE)
            read_head(peers[-1])
        return peers


def answer(peers: list[socket.socket]) -> None:
    """Gives the page `ab`. The second goes first, and its body ends with its stream."""
    peers[1].sendall(b"HTTP/1.1 200 OK\r\n\r\nb")
    peers[1].close()
    peers[0].sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\na")
