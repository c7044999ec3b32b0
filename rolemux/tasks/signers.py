"""A signers' file: git's allowed-signers format, with one more key type for OpenPGP."""

import re
from fnmatch import fnmatchcase

from msgspec import Struct

OPENPGP = "openpgp"
_LINE = re.compile(
    r'(?:"(?P<quoted>[^"]+)"|(?P<names>[^\s"]+))\s+(?P<options>(?:[^\s"]|"[^"]*")+\s+)?'
    rf"(?P<kind>{OPENPGP}|(?:sk-)?(?:ssh|ecdsa)-\S+)\s+(?P<key>[A-Za-z0-9+/]+=*)(?:\s.*)?"
)


class Signer(Struct, frozen=True):
    """One line."""

    number: int
    line: str
    names: tuple[str, ...]
    kind: str
    key: str
    is_authority: bool


class Person(Struct, frozen=True):
    names: tuple[str, ...]

    def has_address(self, email: str) -> bool:
        return any(fnmatchcase(email.casefold(), name.casefold().replace("[", "[[]")) for name in self.names)


class Signers(Struct, frozen=True):
    keys: list[Signer]
    unreadable: list[int]
    """The numbers of the lines that list no key."""

    def person(self, name: str) -> Person:
        """The person with this name, and all their other names.

        Lines that share a name or a key are one person's. An authority's names are different people.
        """
        own = [each for each in self.keys if not each.is_authority]
        known = {name.casefold()}
        linked: list[Signer] = []
        while more := [each for each in own if each not in linked and known & _key_and_names(each)]:
            linked += more
            known.update(*map(_key_and_names, more))
        names: list[str] = []
        for each in own:
            if each in linked:
                names += each.names
        return Person(tuple(dict.fromkeys(names or [name.casefold()])))


def _key_and_names(signer: Signer) -> set[str]:
    return {signer.key, *map(str.casefold, signer.names)}


def signers_in(text: str) -> Signers:
    signers = Signers([], [])
    for number, line in enumerate(text.split("\n"), 1):
        line = line.strip()
        if not line or line.startswith("#"):
            continue
        if signer := _signer(number, line):
            signers.keys.append(signer)
        else:
            signers.unreadable.append(number)
    return signers


def _signer(number: int, line: str) -> Signer | None:
    found = _LINE.fullmatch(line)
    # Nothing would enforce an option of an OpenPGP key.
    if not found or (found["kind"] == OPENPGP and found["options"]):
        return None
    names = tuple(name for name in (found["quoted"] or found["names"]).split(",") if name[:1] not in "!")
    is_authority = "cert-authority" in (found["options"] or "").lower()
    return Signer(number, line, names, found["kind"], found["key"], is_authority) if names else None
