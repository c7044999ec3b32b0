"""Fetches a public page as text. It connects to the very address that it checked, on every hop."""

import http.client
import ipaddress
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import closing
from urllib.parse import SplitResult, quote, urljoin, urlsplit

from rolemux import __version__
from rolemux.network import certificates
from rolemux.providers.api.files import ToolError, cut

TEXT_BYTES = 50_000
_DOWNLOAD_BYTES = 2_000_000
_SECONDS = 30
_MOST_REDIRECTS = 5
_REDIRECTS = (301, 302, 303, 307, 308)
_PORTS = {"http": 80, "https": 443}
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_TEXT_KINDS = ("text/", "json", "xml", "javascript", "yaml", "toml")

Resolve = Callable[[str, int], list[str]]
Connect = Callable[[tuple[str, int], float], socket.socket]


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        carried = ip.ipv4_mapped or ip.sixtofour
        if ip in _NAT64:
            carried = ipaddress.IPv4Address(ip.packed[-4:])
        if carried is None and ip.is_site_local:
            return False
        ip = carried or ip
    return ip.is_global and not (ip.is_multicast or ip.is_reserved)


def _resolve(host: str, port: int) -> list[str]:
    return [str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]


class Web:
    """The chat's tool that fetches a page."""

    def __init__(
        self,
        *,
        allow_private: bool,
        stop: threading.Event,
        resolve: Resolve = _resolve,
        connect: Connect = socket.create_connection,
    ) -> None:
        self._allow_private, self._stop = allow_private, stop
        self._resolve, self._connect = resolve, connect
        self.arrived_at = ""
        """The address of the last page, after any redirects."""

    def fetch(self, url: str) -> str:
        """The page's text. The work is on a thread that can be left behind, as it cannot be interrupted."""
        page: Future[str] = Future()
        deadline = time.monotonic() + _SECONDS

        def work() -> None:
            try:
                page.set_result(self._follow(url.strip()))
            except ToolError as error:
                page.set_exception(error)
            except Exception as error:
                page.set_exception(ToolError(f"Failed: {error}"))

        threading.Thread(target=work, daemon=True).start()
        while not wait([page], timeout=0.05).done:
            if self._stop.is_set() or time.monotonic() > deadline:
                raise ToolError(
                    f"The page did not arrive within {_SECONDS} seconds, or the turn was stopped."
                )
        return page.result()

    def _follow(self, url: str) -> str:
        for _ in range(_MOST_REDIRECTS + 1):
            parts = urlsplit(url)
            with closing(self._open(parts)) as connection:
                target = parts.path or "/"
                if parts.query:
                    target += f"?{parts.query}"
                headers = {"User-Agent": f"rolemux/{__version__}", "Accept": "text/*, */*;q=0.5"}
                connection.request("GET", quote(target, safe="%/:=&?~+!$,;'@()*[]"), headers=headers)
                with connection.getresponse() as response:
                    if response.status not in _REDIRECTS or not response.headers["location"]:
                        self.arrived_at = url
                        return _text_of(response)
                    url = urljoin(url, response.headers["location"])
        raise ToolError(f"The page redirects more than {_MOST_REDIRECTS} times.")

    def _open(self, url: SplitResult) -> http.client.HTTPConnection:
        if url.scheme not in _PORTS or not url.hostname:
            raise ToolError("Refused: only http and https addresses can be fetched.")
        host, port = url.hostname, url.port or _PORTS[url.scheme]
        addresses = self._resolve(host, port)
        if not (self._allow_private or all(map(is_public, addresses))):
            raise ToolError(
                f"Refused: {host} is a private or loopback address, and tools.web_fetch_private is off."
            )
        connection = http.client.HTTPConnection(host, port)
        connection.default_port = _PORTS[url.scheme]
        connection.sock = self._first_to_answer(addresses, port)
        if url.scheme == "https":
            connection.sock = certificates().wrap_socket(connection.sock, server_hostname=host)
        return connection

    def _first_to_answer(self, addresses: list[str], port: int) -> socket.socket:
        try:
            return self._connect((addresses[0], port), _SECONDS / 2)
        except OSError:
            if len(addresses) == 1:
                raise
            return self._first_to_answer(addresses[1:], port)


def _text_of(response: http.client.HTTPResponse) -> str:
    if response.status >= 400:
        raise ToolError(f"The server answered HTTP {response.status}.")
    kind = response.headers.get_content_type()
    if not any(mark in kind for mark in _TEXT_KINDS):
        raise ToolError(f"The page is {kind}, not text.")
    data = response.read(_DOWNLOAD_BYTES)
    text = data.decode(response.headers.get_content_charset("utf-8"), "replace")
    if "html" in kind:
        from markdownify import markdownify

        text = markdownify(text, heading_style="ATX", escape_underscores=False, strip=["img"]).strip()
    if len(data) == _DOWNLOAD_BYTES:
        text += "\n[cut: the page is longer]"
    return cut(text, TEXT_BYTES)
