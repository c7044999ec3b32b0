"""web_fetch, with a fake resolver. Whatever address it picks, the test connects it to its own server."""

import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from rolemux.chat.web import Web, is_public
from rolemux.providers.api.files import ToolError
from tests.support.waiting import PATIENCE_SECONDS

PUBLIC = "93.184.215.14"
NAMES = {"site.test": [PUBLIC], "inside.test": ["10.0.0.5"], "mixed.test": [PUBLIC, "127.0.0.1"]}
HTML = {"content-type": "text/html; charset=latin-1"}
PAGES = {
    "/": (200, HTML, "<script>evil()</script><h1>Café</h1><p>a_b &amp; c</p>".encode("latin-1")),
    "/caf%C3%A9%20au%20lait": (200, {}, b"Found."),
    "/moved": (301, {"location": "/"}, b""),
    "/inward": (302, {"location": "http://inside.test/"}, b""),
    "/to-file": (302, {"location": "file:///notes.txt"}, b""),
    "/loop": (302, {"location": "/loop"}, b""),
    "/long": (200, {}, b"x" * 60_000),
    "/picture": (200, {"content-type": "image/png"}, b"\x89PNG"),
    "/gone": (404, {}, b""),
}


class Pages(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        if self.path == "/hang":
            self.server.stop.set()
            return self.server.ended.wait(PATIENCE_SECONDS)
        status, headers, body = PAGES[self.path]
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def web():
    with ThreadingHTTPServer(("127.0.0.1", 0), Pages) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.stop, server.ended = threading.Event(), threading.Event()

        def connect(address, timeout):
            web.dialled.append(address[0])
            return socket.create_connection(server.server_address, PATIENCE_SECONDS)

        web = Web(allow_private=False, stop=server.stop, resolve=lambda host, _: NAMES[host], connect=connect)
        web.dialled = []
        yield web
        server.ended.set()
        server.shutdown()


def test_a_page_comes_back_as_text(web):
    assert web.fetch("http://site.test/moved") == "# Café\n\na_b & c"
    assert web.fetch("http://site.test/café au lait#top") == "Found."


def test_a_long_page_says_that_it_was_cut(web):
    kept, note = web.fetch("http://site.test/long").split("\n")

    assert len(kept) == 50_000 and note.startswith("[cut")


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("http://inside.test/", "private"),
        ("http://mixed.test/", "private"),
        ("http://site.test/inward", "private"),
        ("ftp://site.test/", "only http"),
        ("http://site.test/to-file", "only http"),
        ("http://site.test/loop", "redirects"),
        ("http://site.test/picture", "not text"),
        ("http://site.test/gone", "404"),
        ("http://site.test/hang", "stopped"),
        ("http://site.test:port/", "Failed"),
    ],
)
def test_what_cannot_be_fetched_is_explained(web, url, said):
    with pytest.raises(ToolError, match=said):
        web.fetch(url)

    assert set(web.dialled) <= {PUBLIC}


def test_private_addresses_are_known_in_every_spelling():
    private = "127.0.0.2 0.0.0.0 192.168.0.2 169.254.0.2 100.64.0.2 224.0.0.2 ::1 fe80::2 fd12::2 fec0::2"
    wrapped = "::ffff:127.0.0.2 ::127.0.0.2 64:ff9b::10.0.0.2 2002:a00:2::"

    assert [address for address in f"{private} {wrapped}".split() if is_public(address)] == []
    assert is_public(PUBLIC) and is_public(f"64:ff9b::{PUBLIC}")
