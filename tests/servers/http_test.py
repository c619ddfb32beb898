#!/usr/bin/env python3
"""What the HTTP server answers."""

import socket
import unittest

from http_support import (
    HELLO,
    BackEnds,
    HttpServer,
    Response,
    answer,
    ask,
    get,
    post,
    read_head,
    read_response,
)
from support import HOST, main, run_client, wait_until

CHUNKED = b"POST /echo HTTP/1.1\r\nHost: test\r\nTransfer-Encoding: chunked\r\n\r\n"


class Messages(unittest.TestCase):
    def test_curl_keeps_one_connection_and_gets_a_page_from_two_more_servers(self) -> None:
        users, orders = HttpServer(self), HttpServer(self)
        server = HttpServer(self, f"--users={users.port}", f"--orders={orders.port}")
        urls = [f"http://{HOST}:{server.port}{path}" for path in ("/?a=b", "/missing", "/page")]
        curl = ["curl", "-q", "-sS", "--noproxy", "*", "-w", "%{http_code} %{num_connects}\n"]
        expected = b"hello\n200 1\nNot Found\n404 0\nhello\nhello\n200 0\n"
        self.assertEqual(run_client(*curl, *urls), expected)

    def test_pipelined_requests_are_answered_in_order_however_they_are_cut(self) -> None:
        client = HttpServer(self).connect()
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        head = b"HEAD / HTTP/1.1\r\nHost: test\r\n\r\n"
        rest = post(b"one") + b"\r\n" + CHUNKED + b"1\r\nt\r\n2\r\nwo\r\n0\r\n\r\n" + head
        # The first answer shows that the server has read up to the cut.
        for cut in range(len(rest) + 1):
            self.assertEqual(ask(client, get("/") + rest[:cut]), HELLO)
            self.assertEqual(ask(client, rest[cut:]), Response(200, b"one"))
            self.assertEqual(read_response(client), Response(200, b"two"))
            self.assertIn(b"Content-Length: 6\r\n", read_head(client))
        largest = bytes(range(256)) * 64
        self.assertEqual(ask(client, get("/slow") + post(largest)), HELLO)
        self.assertEqual(read_response(client), Response(200, largest))

    def test_a_last_request_or_a_bad_one_gets_its_answer_and_then_the_end(self) -> None:
        server = HttpServer(self)
        for request, status in (
            (b"GET / HTTP/1.0\r\n\r\n", 200),
            (b"GET / HTTP/1.1\r\nConnection: close\r\n\r\n" + get("/") * 500, 200),
            (b"GET / HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: h2c\r\n\r\n", 200),
            (b"nonsense\r\n\r\n" + get("/"), 400),
            (b"GET / HTTP/1.1\r\nHost: te", 400),
            (post(b"cut short")[:-1], 400),
            (CHUNKED[:-2] + b"Content-Length: 1\r\n\r\n0\r\n\r\n", 400),
            (post(bytes(16385)), 413),
            (CHUNKED + b"4001\r\n" + bytes(0x4001) + b"\r\n0\r\n\r\n", 413),
            (get("/" + "x" * 1024), 414),
            (b"GET / HTTP/1.1\r\nCookie: " + b"x" * 100_000 + b"\r\n\r\n", 431),
        ):
            with self.subTest(request[:60]):
                client = server.connect()
                client.sendall(request)
                client.shutdown(socket.SHUT_WR)
                response = read_response(client)
                self.assertEqual((response.status, response.closes), (status, True))
                self.assertEqual(client.recv(1), b"")


class Pages(unittest.TestCase):
    def begin_page(self, *options: str) -> None:
        back_ends = BackEnds(self)
        self.server = HttpServer(self, *back_ends.options, *options)
        self.client = self.server.connect()
        self.client.sendall(get("/page"))
        self.peers = back_ends.take_requests()

    def test_requests_beyond_the_limit_get_503_until_a_place_is_free(self) -> None:
        self.begin_page("--limit=1")
        other = self.server.connect()
        self.assertEqual(ask(other, get("/")).status, 503)
        answer(self.peers)
        self.assertEqual(read_response(self.client), Response(200, b"ab"))
        self.assertEqual(ask(other, get("/")), HELLO)

    def test_one_back_end_that_fails_is_502_and_cancels_the_other(self) -> None:
        self.begin_page()
        self.peers[1].sendall(b"nonsense")
        self.assertEqual(read_response(self.client).status, 502)
        self.assertEqual(self.peers[0].recv(1), b"")

    def test_back_ends_that_never_answer_are_504(self) -> None:
        client = HttpServer(self, *BackEnds(self).options, "--timeout=200").connect()
        self.assertEqual(ask(client, get("/page")).status, 504)
        self.assertEqual(ask(client, get("/")), HELLO)

    def test_sigterm_drops_idle_connections_and_finishes_accepted_requests(self) -> None:
        self.begin_page("--drain=600000", "--timeout=600000")
        idle, halfway = self.server.connect(), self.server.connect()
        halfway.sendall(get("/")[:5])
        wait_until(lambda: self.server.counts() == (3, 2, 0))
        self.server.terminate()
        self.assertEqual(idle.recv(1), b"")
        answer(self.peers)
        self.assertEqual(read_response(self.client), Response(200, b"ab", closes=True))
        self.assertEqual(ask(halfway, get("/")[5:]), HELLO._replace(closes=True))
        self.client.close()
        halfway.close()
        self.server.join()
        self.assertEqual(self.server.counts(), (0, 2, 2))

    def test_the_end_of_the_drain_cancels_what_is_left(self) -> None:
        self.begin_page("--drain=20", "--timeout=600000")
        self.server.stop()
        self.assertEqual(self.server.counts(), (0, 1, 0))
        self.assertEqual(self.client.recv(1), b"")


if __name__ == "__main__":
    main()
