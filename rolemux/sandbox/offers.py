"""What a person may be asked to open to commands, and what a failed command seems to have missed."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from rolemux.config.disk import home_folder
from rolemux.gitstore import survey
from rolemux.sandbox import keys, seatbelt
from rolemux.sandbox.openings import host_entry, split_host
from rolemux.sandbox.policy import real
from rolemux.sandbox.toolchains import in_home
from rolemux.tasks.access import DOCKERS_PORTS
from rolemux.text import decode_leniently

_ENV_FILES = (".env", ".env.local", ".env.test", ".env.test.local")
_NOT_FILES = ("/proc", "/sys", "/dev", "/run")
_DEFAULT_PORTS = {"postgres": 5432, "psycopg": 5432, "redis": 6379, "mysql": 3306, "mongo": 27017}
_NAMING_A_PORT = r"(localhost|127\.0\.0\.1|::1|port)[^0-9]{1,12}([0-9]{2,5})|([0-9]{2,5}):[0-9]{2,5}"
_NO_CONNECTION = re.compile(r"refused|(not|n't|to|error \d+) connect|connection ?(error|fail)", re.IGNORECASE)
_NO_FILE = re.compile(r"no such file|not found|ENOENT|not (open|exist|find|read)|missing", re.IGNORECASE)
_MOST_PATHS = 10
_LOCK_FILES = ("*.lock", "*-lock.json", "*-lock.yaml")
_CARGOS_DOWNLOADS = re.compile(r'"dl"\s*:\s*"https?://([\w.:-]+)')
_DOWNLOAD = re.compile(r"""https?://(?:[^/\s"'@]*@)?([\w.:-]+)/[^\s"']*\.(?:whl|tgz|tar\.gz)\b""")


def is_offerable_port(port: int) -> bool:
    """Docker's ports are its socket by another name."""
    return 0 < port < 2**16 and port not in DOCKERS_PORTS


def offerable_path(checkout: Path, entry: str) -> str | None:
    """The entry of `readable` that opens `entry`. None for a key, a socket, or a folder that holds one."""
    if not entry.isprintable() or not os.path.exists(named := checkout / os.path.expanduser(entry)):
        return None
    path, home = real(named), real(Path.home())
    if path.is_relative_to(checkout):
        name = str(path.relative_to(checkout))
        if name == "." or ".git" in Path(name).parts or not survey.would_ignore(checkout, [name]):
            return None
        if path.is_file() and (path.name == ".env" or path.name.startswith(".env.")):
            return name
    elif path.is_relative_to(home):
        name = f"~/{path.relative_to(home)}"
    else:
        name = str(path)
    if home.is_relative_to(path) or checkout.is_relative_to(path) or not (path.is_file() or path.is_dir()):
        return None
    for guarded in (*keys.login_paths(), *keys.sockets(), real(home_folder()), *map(Path, _NOT_FILES)):
        if path.is_relative_to(guarded) or guarded.is_relative_to(path):
            return None
    return None if keys.secret_files([path], set()) else name


def hosts_in_lock_files(tree: Path) -> list[str]:
    """Those from which the project downloads its packages. A tool goes there only after its index."""
    hosts: list[str] = []
    for pattern in _LOCK_FILES:
        for file in tree.glob(pattern):
            if file.is_file() and not file.is_symlink():
                hosts += _DOWNLOAD.findall(decode_leniently(file.read_bytes()))
    return _as_entries(hosts)


def cargos_download_hosts(indexes: tuple[str, ...]) -> list[str]:
    """Cargo's lock file names no download host, but the person's copy of each of these `indexes` does."""
    names = {name for name, _ in map(split_host, indexes)}
    _, copies = next(in_home(".cargo/registry/index"))
    hosts: list[str] = []
    for file in copies.glob("*/config.json"):
        if file.parent.name.rpartition("-")[0] in names:
            hosts += _CARGOS_DOWNLOADS.findall(decode_leniently(file.read_bytes()))
    return _as_entries(hosts)


def _as_entries(hosts: list[str]) -> list[str]:
    return [host_entry(name, port or 443) for name, port in map(split_host, dict.fromkeys(hosts))]


def missed_paths(checkout: Path, tree: Path, output: str) -> list[str]:
    """The person's files that `output` complains of, and the `.env` files that the project loads."""
    wanted = list(_paths_not_found(output.replace(f"{tree}/", "")))
    if ".env" in output or survey.matches_in_files(tree, r"dotenv|env[-_]file|[ \"'/]\.env\b"):
        wanted += _ENV_FILES
    offers = []
    for entry in dict.fromkeys(wanted):
        is_in_the_tree = not entry.startswith(("/", "~")) and os.path.lexists(tree / entry)
        if not is_in_the_tree and (offer := offerable_path(checkout, entry)) and not offer.startswith("/"):
            offers.append(offer)
    return list(dict.fromkeys(offers))[:_MOST_PATHS]


def _paths_not_found(output: str) -> Iterator[str]:
    for line in filter(_NO_FILE.search, output.splitlines()):
        for word in re.findall(r"[\w~./@+-]{2,1000}", line):
            if "/" in word or "." in word.rstrip("."):
                yield word.rstrip(".")


def missed_ports(checkout: Path, tree: Path, output: str, paths: list[str]) -> list[int]:
    """Those on which a server of this machine listens, and that `output` or the project's files name.

    `paths` are the missed ones. A check that stops for want of its `.env` has yet to meet the port in it.
    """
    env_files = [checkout / path for path in paths if Path(path).name.startswith(".env")]
    texts = [decode_leniently(file.read_bytes()) for file in env_files]
    if _NO_CONNECTION.search(output) or env_files:
        texts += [output, *survey.matches_in_files(tree, _NAMING_A_PORT)]
    named = {port for name, port in _DEFAULT_PORTS.items() if texts and name in output.lower()}
    for found in re.finditer(_NAMING_A_PORT, "\n".join(texts), re.IGNORECASE):
        named.add(int(found[2] or found[3]))
    return sorted(filter(is_offerable_port, named.intersection(_listening_ports()))) if named else []


def _listening_ports() -> list[int]:
    if sys.platform == "darwin":  # There, psutil would need root.
        return seatbelt.listening_ports()
    import psutil

    listening = (each for each in psutil.net_connections("tcp") if each.status == psutil.CONN_LISTEN)
    return [each.laddr.port for each in listening if each.laddr]
