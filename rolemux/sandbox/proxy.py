"""An HTTP proxy that lets a confined command reach the hosts that were opened to it, and no other."""

import asyncio
import base64
import ipaddress
import re
import socket
from asyncio import StreamReader, StreamWriter
from contextlib import suppress
from urllib.parse import SplitResult, unquote, urlsplit

from rolemux.sandbox.openings import Openings, Traffic, host_entry

_HOST = re.compile(r"[a-z0-9_][a-z0-9_.-]{0,252}|[0-9a-f:.]{2,45}")
_NOT_PASSED_ON = ("host", "connection", "keep-alive", "proxy-connection", "proxy-authorization", "upgrade")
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


class Proxy:
    def __init__(self, openings: Openings, traffic: Traffic) -> None:
        self._openings, self._traffic = openings, traffic

    async def forward(self, reader: StreamReader, writer: StreamWriter, port: int) -> None:
        """Joins a connection to the same port of this machine."""
        if not self._openings.allows("localhost", port):
            # It is a registry's. npm would retry a closed connection for a minute, but accepts a refusal.
            refusal = self._refusal("localhost", port)
            await reader.read(_CHUNK_BYTES)
            writer.write(refusal.response())
            return
        far = await asyncio.open_connection("localhost", port)
        if port not in self._openings.ports:
            self._traffic.reached[host_entry("localhost", port)] = None
        await _join((reader, writer), far)

    async def answer(self, reader: StreamReader, writer: StreamWriter) -> None:
        """Serves one request: a tunnel, or plain HTTP."""
        try:
            try:
                head = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1")
                request, *headers = head.removesuffix("\r\n\r\n").split("\r\n")
                method, target, version = request.split(" ")
                url = urlsplit(f"https://{target}" if method == "CONNECT" else target)
                host, port = (
                    (url.hostname or "").rstrip("."),
                    url.port or (443 if method == "CONNECT" else 80),
                )
            except (ValueError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
                raise _Answer(400, "RoleMux's proxy cannot read this request.") from None
            has_stray_breaks = any("\n" in line or "\r" in line for line in (request, *headers))
            if (
                not _HOST.fullmatch(host)
                or has_stray_breaks
                or (method != "CONNECT" and url.scheme != "http")
            ):
                raise _Answer(400, "RoleMux's proxy cannot read this request.")
            if not self._openings.allows(host, port):
                raise self._refusal(host, port)
            if method == "CONNECT":
                far = await self._tunnel(host, port)
                writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
                await _join((reader, writer), far)
            else:
                await self._pass_on((reader, writer), (method, url, version), headers, host, port)
        except _Answer as answer:
            writer.write(answer.response())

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

    async def _pass_on(
        self, near: Streams, request: tuple[str, SplitResult, str], headers: list[str], host: str, port: int
    ) -> None:
        """Sends this one request. A company's proxy would serve any that followed it, for whatever host."""
        method, url, version = request
        fields = [
            (name.strip().lower(), value.strip()) for name, _, value in (h.partition(":") for h in headers)
        ]
        lengths = [value for name, value in fields if name == "content-length"] or ["0"]
        is_chunked = any(name == "transfer-encoding" for name, _ in fields)
        if is_chunked or len(lengths) > 1 or not re.fullmatch(r"[0-9]{1,15}", lengths[0]):
            raise _Answer(411, "RoleMux's proxy needs the length of a request's body.")
        address = url.netloc.rpartition("@")[2]
        kept = [line for line, (name, _) in zip(headers, fields, strict=True) if name not in _NOT_PASSED_ON]
        kept = [f"Host: {address}", *kept, "Connection: close"]
        target = (url.path or "/") + (f"?{url.query}" if url.query else "")
        if company := _companys_proxy("http", host, port):
            target, kept = f"http://{address}{target}", kept + _login_to(company)
        far_reader, far_writer = await self._connect(host, port, company)
        self._traffic.reached[host_entry(host, port)] = None
        far_writer.write(_head(f"{method} {target} {version}", kept))
        sending = asyncio.create_task(_copy(near[0], far_writer, int(lengths[0])))
        try:
            await _copy(far_reader, near[1])
        finally:
            sending.cancel()
            far_writer.transport.abort()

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
