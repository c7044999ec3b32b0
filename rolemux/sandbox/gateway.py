"""Serves a confined command's openings from outside the sandbox, and alone decides where they lead."""

import asyncio
import errno
import socket
import threading
from collections.abc import Coroutine, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

from msgspec import structs

from rolemux.errors import RoleMuxError
from rolemux.sandbox.openings import PROXY_PORTS, Openings, Traffic, save_openings
from rolemux.sandbox.policy import Policy
from rolemux.sandbox.proxy import Proxy, Streams


@contextmanager
def serving(policy: Policy, openings: Openings, traffic: Traffic) -> Iterator[None]:
    """Serves on a thread of its own. Every connection ends with the block."""
    with ExitStack() as stack:
        if policy.sandbox.kind == "seatbelt" and not openings.proxy_port:
            save_openings(policy, openings)
            yield
            return
        if policy.sandbox.kind == "bubblewrap":
            listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(str(policy.gateway))
            listener.listen()
        else:  # Seatbelt has no private network, so the command reaches this machine's ports by itself.
            listener = stack.enter_context(_free_proxy_port())
            openings = structs.replace(openings, proxy_port=listener.getsockname()[1])
        save_openings(policy, openings)
        loop = stack.enter_context(closing(asyncio.new_event_loop()))
        gateway = _Gateway(openings, Proxy(policy, openings, traffic))
        thread = threading.Thread(
            target=loop.run_until_complete, args=(gateway.serve(listener),), daemon=True
        )
        thread.start()
        try:
            yield
        finally:
            loop.call_soon_threadsafe(gateway.ended.set)
            thread.join()


def _free_proxy_port() -> socket.socket:
    for port in PROXY_PORTS:
        try:
            return socket.create_server(("127.0.0.1", port))
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
    ports = f"{PROXY_PORTS[0]} to {PROXY_PORTS[-1]}"
    message = (
        f"The sandbox's proxy needs one of the ports {ports}, and all are in use. Run fewer tasks at once."
    )
    raise RoleMuxError("NO_SANDBOX", message)


class _Gateway:
    def __init__(self, openings: Openings, proxy: Proxy) -> None:
        self._openings, self._proxy = openings, proxy
        self._tasks: set[asyncio.Task[None]] = set()
        self.ended = asyncio.Event()

    async def serve(self, listener: socket.socket) -> None:
        self._start(self._accept(listener))
        await self.ended.wait()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await asyncio.sleep(0)  # A closed stream lets go of its socket in the loop's next round.

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _accept(self, listener: socket.socket) -> None:
        with listener, suppress(OSError):
            listener.setblocking(False)
            while True:
                connection, _ = await asyncio.get_running_loop().sock_accept(listener)
                if listener.family == socket.AF_UNIX:
                    self._start(self._take_listeners(connection))
                else:
                    self._start(self._answer(connection, listener.getsockname()[1]))

    async def _take_listeners(self, connection: socket.socket) -> None:
        """Accepts on the sockets that one command hands over, until that command ends."""
        with connection, ExitStack() as stack, suppress(OSError):
            while True:
                await _readable(connection)
                _, descriptors, _, _ = socket.recv_fds(connection, 1, 1)
                if not descriptors:
                    return
                listener = socket.socket(fileno=descriptors[0])
                listener.set_inheritable(False)
                stack.callback(self._start(self._accept(listener)).cancel)

    async def _answer(self, connection: socket.socket, port: int) -> None:
        with connection, suppress(OSError):
            reader, writer = await _streams_of(connection)
            try:
                if port == self._openings.proxy_port:
                    await self._proxy.answer(reader, writer)
                else:
                    await self._proxy.forward(reader, writer, port)
                writer.close()
                await writer.wait_closed()
            finally:
                writer.transport.abort()


async def _streams_of(connection: socket.socket) -> Streams:
    """As a server's, which unlike those of `open_connection` can go on as the server's side of TLS."""
    streams: list[Streams] = []
    protocol = asyncio.StreamReaderProtocol(asyncio.StreamReader(), lambda *pair: streams.append(pair))
    await asyncio.get_running_loop().connect_accepted_socket(lambda: protocol, connection)
    return streams[0]


async def _readable(connection: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(connection, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(connection)
