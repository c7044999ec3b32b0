"""What commands may reach in this repository beyond the settings. Only RoleMux can write it."""

from pathlib import Path

import msgspec
from msgspec import Struct

from rolemux.config.disk import replace_text
from rolemux.errors import RoleMuxError
from rolemux.gitstore.repository import Repository
from rolemux.process.locks import FileLock


class Grants(Struct, frozen=True, omit_defaults=True):
    """What the person has said yes to, and what trusted set-up has shown the project to need."""

    hosts: tuple[str, ...] = ()
    ports: tuple[int, ...] = ()
    readable: tuple[str, ...] = ()
    setup_hosts: tuple[str, ...] = ()

    def __add__(self, other: "Grants") -> "Grants":
        return Grants(
            tuple(dict.fromkeys(self.hosts + other.hosts)),
            tuple(dict.fromkeys(self.ports + other.ports)),
            tuple(dict.fromkeys(self.readable + other.readable)),
            tuple(dict.fromkeys(self.setup_hosts + other.setup_hosts)),
        )


def grants_file(repo: Repository) -> Path:
    return repo.local_dir / "grants.json"


def read_grants(repo: Repository) -> Grants:
    try:
        return msgspec.json.decode(grants_file(repo).read_bytes(), type=Grants)
    except FileNotFoundError:
        return Grants()
    except msgspec.DecodeError as error:
        message = f"{grants_file(repo)} is damaged ({error}). Mend it, or delete it to be asked again."
        raise RoleMuxError("BAD_CONFIG", message) from None


def add_grants(repo: Repository, added: Grants) -> None:
    with FileLock(repo.local_dir / "grants.lock"):
        known = read_grants(repo)
        if known + added != known:
            text = msgspec.json.format(msgspec.json.encode(known + added)).decode()
            replace_text(grants_file(repo), f"{text}\n")
