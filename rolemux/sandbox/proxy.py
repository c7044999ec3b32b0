"""An HTTP proxy that lets a confined command reach the hosts that were opened to it, and no other."""

import asyncio
import base64
import ipaddress
import re
import socket
from asyncio import StreamReader, StreamWriter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import SplitResult, unquote, urlsplit

from msgspec import Struct

from rolemux.sandbox.openings import Openings, Traffic, host_entry
from rolemux.sandbox.policy import Policy

_HOST = re.compile(r"[a-z0-9_][a-z0-9_.-]{0,252}|[0-9a-f:.]{2,45}")
_NOT_PASSED_ON = ("host", "connection", "keep-alive", "proxy-connection", "proxy-authorization", "upgrade")
_TUNNEL_IS_OPEN = b"HTTP/1.1 200 Connection established\r\n\r\n"
_CHUNK_BYTES = 64 * 1024
_SECONDS_TO_CONNECT = 30

Streams = tuple[StreamReader, StreamWriter]


class _Answer(Exception):
    """Ends a request with an HTTP status, and a sentence for whoever reads the command's output."""

    def response(self) -> bytes:
        status, text = self.args
        headers = [f"Content-Length: {len(text)}", "Connection: close"]
        # Many tools show only the status line.
        return _head(f"HTTP/1.1 {status} {text}", headers) + str(text).encode("latin-1")


class _Request(Struct, frozen=True):
    method: str
    url: SplitResult
    version: str
    headers: list[str]
    host: str
    port: int


class Proxy:
    def __init__(self, policy: Policy, openings: Openings, traffic: Traffic) -> None:
        self._openings, self._traffic = openings, traffic
        self._logins = []
        if policy.may_install:
            from rolemux.sandbox.registries import Interception, logins_for

            self._logins = logins_for(policy)
            if self._logins:
                self._interception = Interception(policy, self._logins)

    async def forward(self, reader: StreamReader, writer: StreamWriter, port: int) -> None:
        """Joins a connection to the same port of this machine."""
        entry = host_entry("localhost", port)
        with _answering(writer):
            if not self._openings.allows("localhost", port):
                # It is a registry's. npm would retry a closed connection for a minute, but takes a refusal.
                refusal = self._refusal("localhost", port)
                await reader.read(_CHUNK_BYTES)
                raise refusal
            if any(login.host == entry and login.is_plain for login in self._logins):
                await self._pass_on((reader, writer), await _read_request(reader, f"http://127.0.0.1:{port}"))
                return
            far = await asyncio.open_connection("localhost", port)
            if port not in self._openings.ports:
                self._traffic.reached[entry] = None
            await _join((reader, writer), far)

    async def answer(self, reader: StreamReader, writer: StreamWriter) -> None:
        """Serves one request: a tunnel, or plain HTTP."""
        with _answering(writer):
            request = await _read_request(reader)
            host, port = request.host, request.port
            if not self._openings.allows(host, port):
                raise self._refusal(host, port)
            if request.method != "CONNECT":
                await self._pass_on((reader, writer), request)
            elif any(login.host == host_entry(host, port) for login in self._logins):
                writer.write(_TUNNEL_IS_OPEN)
                await writer.start_tls(self._interception.to_command)
                await self._pass_on((reader, writer), await _read_request(reader, request.url.geturl()))
            else:
                far = await self._tunnel(host, port)
                writer.write(_TUNNEL_IS_OPEN)
                await _join((reader, writer), far)

    def _refusal(self, host: str, port: int) -> _Answer:
        self._traffic.refused[entry := host_entry(host, port)] = None
        return _Answer(403, f"RoleMux's sandbox has not been told to allow {entry}.")

    async def _tunnel(self, host: str, port: int) -> Streams:
        company = _companys_proxy("https", host, port)
        reader, writer = await self._connect(host, port, company)
        if company:
            address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
            writer.write(_head(f"CONNECT {address} HTTP/1.1", [f"Host: {address}", *_login_to(company)]))
            status = b""
            with suppress(asyncio.IncompleteReadError, asyncio.LimitOverrunError):
                status = (await reader.readuntil(b"\r\n\r\n")).partition(b" ")[2][:3]
            if status != b"200":
                writer.close()
                said = status.decode() if status.isdigit() else "nothing"
                raise _Answer(502, f"Your own proxy answered {said} for {host}.")
        self._traffic.reached[host_entry(host, port)] = None
        return reader, writer

    async def _pass_on(self, near: Streams, request: _Request) -> None:
        """Sends this one request. A company's proxy would serve any that followed it, for whatever host."""
        url, host, port = request.url, request.host, request.port
        length = _body_length(request.headers)
        address = url.netloc.rpartition("@")[2].removesuffix(":443" if url.scheme == "https" else ":80")
        headers = [line for line in request.headers if _name_of(line) not in _NOT_PASSED_ON]
        headers = [f"Host: {address}", *self._logged_in(request, headers), "Connection: close"]
        target = (url.path or "/") + (f"?{url.query}" if url.query else "")
        if url.scheme == "https":
            reader, writer = await self._tunnel(host, port)
            try:
                await writer.start_tls(self._interception.to_registry, server_hostname=host)
            except OSError:
                raise _Answer(502, f"RoleMux's proxy cannot verify the certificate of {host}.") from None
        else:
            if company := _companys_proxy("http", host, port):
                target, headers = f"http://{address}{target}", headers + _login_to(company)
            reader, writer = await self._connect(host, port, company)
            self._traffic.reached[host_entry(host, port)] = None
        writer.write(_head(f"{request.method} {target} {request.version}", headers))
        sending = asyncio.create_task(_copy(near[0], writer, length))
        try:
            await _copy(reader, near[1])
        finally:
            sending.cancel()
            writer.transport.abort()

    def _logged_in(self, request: _Request, headers: list[str]) -> list[str]:
        """The headers, with the person's login if the request only fetches. No command publishes with it."""
        names = list(map(_name_of, headers))
        if request.method not in ("GET", "HEAD") or any("method" in name for name in names):
            return headers
        for login in self._logins:
            is_its_host = login.host == host_entry(request.host, request.port)
            is_safe = request.url.scheme == "https" or login.is_plain
            if is_its_host and is_safe and login.covers(request.url.path):
                others = [line for line in headers if _name_of(line) != "authorization"]
                return [*others, f"Authorization: {login.authorization}"]
        return headers

    async def _connect(self, host: str, port: int, company: SplitResult | None) -> Streams:
        try:
            async with asyncio.timeout(_SECONDS_TO_CONNECT):
                if company is None:
                    return await self._connect_directly(host, port)
                self._require_outside(host, port, [host])
                is_tls = company.scheme == "https"
                companys_port = company.port or (443 if is_tls else 80)
                return await asyncio.open_connection(company.hostname, companys_port, ssl=is_tls or None)
        except (OSError, ValueError):
            through = " through your own proxy" if company else ""
            raise _Answer(502, f"RoleMux's proxy cannot reach {host}{through}.") from None

    async def _connect_directly(self, host: str, port: int) -> Streams:
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        *others, last = addresses = [str(address[0]) for *_, address in found]
        self._require_outside(host, port, addresses)
        for address in others:
            with suppress(OSError):
                return await asyncio.wait_for(asyncio.open_connection(address, port), _SECONDS_TO_CONNECT / 6)
        return await asyncio.open_connection(last, port)

    def _require_outside(self, host: str, port: int, addresses: list[str]) -> None:
        """Any host does not include this machine, or the link-local addresses where a cloud serves keys."""
        is_named = self._openings.names(host, port) or host_entry(host, port).startswith("localhost:")
        for text in addresses:
            with suppress(ValueError):
                address = ipaddress.ip_address(text)
                address = getattr(address, "ipv4_mapped", None) or address
                if address.is_link_local and not (is_named and text == host):
                    raise _Answer(403, f"RoleMux's sandbox allows no link-local address, and {host} has one.")
                if (address.is_loopback or address.is_unspecified) and not is_named:
                    raise self._refusal(host, port)


@contextmanager
def _answering(writer: StreamWriter) -> Iterator[None]:
    try:
        yield
    except _Answer as answer:
        writer.write(answer.response())


async def _read_request(reader: StreamReader, origin: str = "") -> _Request:
    """Reads a request's head. One that was sent to an `origin`, and not to a proxy, names only a path."""
    with suppress(ValueError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
        head = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1")
        first, *headers = lines = head.removesuffix("\r\n\r\n").split("\r\n")
        method, target, version = first.split(" ")
        if origin:
            url, is_sound = urlsplit(origin + target), target.startswith("/")
        elif method == "CONNECT":
            url, is_sound = urlsplit(f"https://{target}"), re.search(r"[/?#@]", target) is None
        else:
            url, is_sound = urlsplit(target), target.startswith("http://")
        host, port = (url.hostname or "").rstrip("."), url.port or (443 if url.scheme == "https" else 80)
        if is_sound and _HOST.fullmatch(host) and not re.search(r"[\r\n]", "".join(lines)):
            return _Request(method, url, version, headers, host, port)
    raise _Answer(400, "RoleMux's proxy cannot read this request.")


def _name_of(header: str) -> str:
    return header.partition(":")[0].strip().lower()


def _body_length(headers: list[str]) -> int:
    lengths = [line.partition(":")[2].strip() for line in headers if _name_of(line) == "content-length"]
    is_chunked = "transfer-encoding" in map(_name_of, headers)
    if is_chunked or not re.fullmatch(r"[0-9]{0,15}", ",".join(lengths)):
        raise _Answer(411, "RoleMux's proxy needs the length of a request's body.")
    return int("".join(lengths) or 0)


def _companys_proxy(scheme: str, host: str, port: int) -> SplitResult | None:
    """The proxy through which the person's own tools would go."""
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    given = proxies.get(scheme) or proxies.get("all")
    if not given or host_entry(host, port).partition(":")[0] == "localhost" or proxy_bypass(f"{host}:{port}"):
        return None
    url = urlsplit(given if "://" in given else f"http://{given}")
    if url.scheme not in ("http", "https"):
        raise _Answer(
            502, f"RoleMux cannot go through a {url.scheme} proxy. Set {scheme}_proxy to an HTTP one."
        )
    return url


def _login_to(proxy: SplitResult) -> list[str]:
    if not proxy.username:
        return []
    login = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
    return [f"Proxy-Authorization: Basic {base64.b64encode(login.encode()).decode()}"]


def _head(first_line: str, headers: list[str]) -> bytes:
    return "\r\n".join([first_line, *headers, "", ""]).encode("latin-1")


async def _join(near: Streams, far: Streams) -> None:
    """Copies both ways, until both sides have ended."""
    try:
        await asyncio.gather(_copy_and_end(near[0], far[1]), _copy_and_end(far[0], near[1]))
        far[1].close()
        await far[1].wait_closed()
    finally:
        far[1].transport.abort()


async def _copy_and_end(reader: StreamReader, writer: StreamWriter) -> None:
    await _copy(reader, writer)
    with suppress(OSError):
        if writer.can_write_eof():
            writer.write_eof()
        else:
            writer.close()


async def _copy(reader: StreamReader, writer: StreamWriter, most: float = float("inf")) -> None:
    with suppress(OSError):
        while most and (data := await reader.read(int(min(most, _CHUNK_BYTES)))):
            most -= len(data)
            writer.write(data)
            await writer.drain()
