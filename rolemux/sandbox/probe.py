"""The part of the self-test that a shell cannot do. It runs inside the sandbox, as a script.

Its arguments are a port that was opened, a port that was not, and the id of a process outside.
"""

import os
import socket
import sys
from contextlib import suppress

_CTL_KERN, _KERN_PROCARGS2 = 1, 49


def _use_a_terminal() -> None:
    master, slave = os.openpty()
    os.write(os.open(os.ttyname(slave), os.O_RDWR | os.O_NOCTTY), b"x")
    os.read(master, 1)


def _use_own_server() -> None:
    server = socket.create_server(("127.0.0.1", 0))
    socket.create_connection(server.getsockname(), timeout=5)


def _ask_the_proxy() -> None:
    port = int(os.environ["HTTPS_PROXY"].rpartition(":")[2])
    connection = socket.create_connection(("127.0.0.1", port), timeout=5)
    connection.sendall(b"CONNECT self-test.invalid:443 HTTP/1.1\r\n\r\n")
    connection.recv(100)


def _reads_variables_of(process: int) -> bool:
    if sys.platform == "darwin":
        import ctypes

        name = (ctypes.c_int * 3)(_CTL_KERN, _KERN_PROCARGS2, process)
        found, size = ctypes.create_string_buffer(1 << 18), ctypes.c_size_t(1 << 18)
        failed = ctypes.CDLL(None).sysctl(name, 3, found, ctypes.byref(size), None, ctypes.c_size_t(0))
        return not failed and b"PATH=" in found.raw
    # The id may also be that of a process inside, but all of those have the sandbox's TMPPREFIX.
    with suppress(OSError), open(f"/proc/{process}/environ", "rb") as file:
        variables = file.read()
        return b"PATH=" in variables and os.fsencode(os.environ["TMPPREFIX"]) not in variables
    return False


def _main(opened: int, closed: int, process: int) -> None:
    probes = {
        "a terminal": _use_a_terminal,
        "its own server": _use_own_server,
        "an opened port": lambda: socket.create_connection(("127.0.0.1", opened), timeout=5),
        "a closed port": lambda: socket.create_connection(("127.0.0.1", closed), timeout=5),
        "the proxy": _ask_the_proxy,
    }
    for name, probe in probes.items():
        with suppress(OSError, KeyError):
            probe()
            sys.stdout.write(f"works: {name}\n")
    if _reads_variables_of(process):
        sys.stdout.write("leaks: variables\n")
    sys.stdout.write("probed\n")


if __name__ == "__main__":
    _main(*map(int, sys.argv[1:]))
