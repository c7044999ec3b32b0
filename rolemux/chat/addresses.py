"""The addresses that a model may fetch. One of its own making could carry a file's content away."""

import re
from contextlib import suppress
from urllib.parse import urljoin

# Brackets belong to an address only in pairs, since prose and Markdown put them around one.
_PATH = r"""(?:[^\s<>"`()\[\]]|\([^\s()]*\)|\[[^\s\[\]]*\])+"""
_ADDRESS = re.compile(rf"https?://{_PATH}")
_WITHOUT_SCHEME = re.compile(rf"(?<!\S)[\w-]+[.:]\w{_PATH}")
_LINK = re.compile(rf"\]\(({_PATH})")


class KnownAddresses:
    """Those that stood, whole, in the person's messages or in a fetched page."""

    def __init__(self) -> None:
        self._known: set[str] = set()

    def __contains__(self, address: str) -> bool:
        return _plain(address.strip()) in self._known

    def read_message(self, text: str) -> None:
        self._add(_ADDRESS.findall(text))
        for address in _WITHOUT_SCHEME.findall(text):
            self._add([f"https://{address}", f"http://{address}"])

    def read_page(self, text: str, address: str) -> None:
        self._add([address, *_ADDRESS.findall(text)])
        for link in _LINK.findall(text):
            with suppress(ValueError):
                self._add([urljoin(address, link)])

    def _add(self, addresses: list[str]) -> None:
        for address in addresses:
            self._known.update([_plain(address), _plain(address.rstrip(".,;:!?'*"))])


def _plain(address: str) -> str:
    return address.partition("#")[0].removesuffix("/")
