"""A real image, as small as the vendors' programs accept."""

import struct
import zlib


def _chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


_SIDE = 16
_RED_ROWS = (b"\0" + b"\xff\0\0" * _SIDE) * _SIDE
PNG = (
    b"\x89PNG\r\n\x1a\n"
    + _chunk(b"IHDR", struct.pack(">IIBBBBB", _SIDE, _SIDE, 8, 2, 0, 0, 0))
    + _chunk(b"IDAT", zlib.compress(_RED_ROWS))
    + _chunk(b"IEND", b"")
)
