"""Runs first in a command's private network: listens on the opened ports, and hands them to RoleMux.

Its arguments are RoleMux's socket, the ports with commas between them, and the command. It is started as a
script, without RoleMux's packages, and imports little since it delays every command that has an opening.
"""

import _socket
import os
import sys

_SIGPIPE, _SIGXFSZ = 13, 25  # Python ignores these, and the command would inherit that.


def _hand_over(gateway: _socket.socket, family: int, address: str, port: int) -> None:
    listener = _socket.socket(family)
    listener.bind((address, port))
    listener.listen(128)
    descriptor = listener.fileno().to_bytes(4, sys.byteorder)
    gateway.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptor)])
    listener.close()


def _main(path: str, ports: str, *command: str) -> int:
    gateway = _socket.socket(_socket.AF_UNIX)
    gateway.connect(path)
    for port in map(int, ports.split(",")):
        try:
            _hand_over(gateway, _socket.AF_INET, "127.0.0.1", port)
            _hand_over(gateway, _socket.AF_INET6, "::1", port)
        except PermissionError:
            sys.stderr.write(f"RoleMux cannot open port {port} in the sandbox. Use a port above 1023.\n")
        except OSError:
            pass  # The machine has no IPv6.
    # RoleMux serves the ports for as long as this process keeps its connection.
    child = os.posix_spawnp(command[0], command, os.environ, setsigdef=(_SIGPIPE, _SIGXFSZ))
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))
