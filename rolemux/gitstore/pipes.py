"""Feeds a git process and collects its output."""

import os
import selectors
from subprocess import Popen

_CHUNK_BYTES = 64 * 1024
_EXIT_POLL_SECONDS = 0.05


def output_until_exit(process: Popen[bytes], stdin: bytes) -> tuple[bytes, bytes]:
    """Stdout and stderr. `communicate` would also wait for a filter or a hook's job that outlives git."""
    assert process.stdin and process.stdout and process.stderr
    stdout, stderr, unsent = bytearray(), bytearray(), memoryview(stdin)
    os.set_blocking(process.stdin.fileno(), False)
    with selectors.PollSelector() as pipes:
        pipes.register(process.stdin, selectors.EVENT_WRITE)
        pipes.register(process.stdout, selectors.EVENT_READ, stdout)
        pipes.register(process.stderr, selectors.EVENT_READ, stderr)
        while pipes.get_map():
            # Asked before the pipes are, so that git's last words are in them by then.
            exited = process.poll() is not None
            ready = pipes.select(0 if exited else _EXIT_POLL_SECONDS)
            if exited and not ready:
                break
            for key, _ in ready:
                if key.fileobj is process.stdin:
                    if not (unsent := _left_after_writing(key.fd, unsent)):
                        pipes.unregister(key.fd)
                        process.stdin.close()
                elif chunk := os.read(key.fd, _CHUNK_BYTES):
                    key.data.extend(chunk)
                else:
                    pipes.unregister(key.fd)
    process.wait()
    return bytes(stdout), bytes(stderr)


def _left_after_writing(pipe: int, unsent: memoryview) -> memoryview:
    try:
        return unsent[os.write(pipe, unsent) :]
    except BrokenPipeError:
        return unsent[:0]
