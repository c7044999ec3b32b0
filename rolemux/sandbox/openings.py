"""The ways out of a command's private network: this machine's ports, and hosts by way of a proxy."""

import os
import re
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from rolemux.sandbox.policy import Policy
from rolemux.sandbox.toolchains import in_home

PROXY_PORTS = range(29100, 29132)
"""On macOS all commands share one loopback, and each is kept from the proxies of the others."""
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_LOCAL_REGISTRY = re.compile(
    r"(?:registry|index|goproxy|mirror).*?//(?:[^/\s]*@)?(?:localhost|127\.0\.0\.1):(\d{1,5})",
    re.IGNORECASE,
)
_NAMING_REGISTRIES = """
    .npmrc .yarnrc .yarnrc.yml .cargo/config.toml .pip/pip.conf .config/pip/pip.conf .config/uv/uv.toml
    .config/go/env .m2/settings.xml uv.toml pyproject.toml requirements.txt
""".split()  # noqa: SIM905
_NAMING_A_REGISTRY = re.compile(r"\w*(registry|index)\w*|goproxy", re.IGNORECASE)


class Openings(Struct, frozen=True):
    ports: tuple[int, ...] = ()
    hosts: tuple[str, ...] = ()
    any_host: bool = False
    local_registries: tuple[int, ...] = ()
    """The ports of registries on this machine. Tools go there without a proxy, yet each counts as a host."""
    proxy_port: int = 0
    """0 if the command has no proxy."""

    @property
    def listened(self) -> list[int]:
        """The ports on which RoleMux answers inside the sandbox."""
        return sorted({*self.ports, *self.local_registries, self.proxy_port} - {0})

    def allows(self, host: str, port: int) -> bool:
        if host in _THIS_MACHINE:
            is_registry = self.any_host and port in self.local_registries
            return port in self.ports or is_registry or self.names(host, port)
        return self.any_host or self.names(host, port)

    def names(self, host: str, port: int) -> bool:
        """Whether `hosts` has an entry for it."""
        for entry in self.hosts:
            name, named_port = split_host(entry)
            is_same = _plain(name) == _plain(host) or (name.startswith("*.") and host.endswith(name[1:]))
            if is_same and port in ((named_port,) if named_port else (80, 443)):
                return True
        return False


class Traffic(Struct):
    """The hosts that commands have asked for, in order, each as an entry of `hosts`."""

    refused: dict[str, None] = {}
    reached: dict[str, None] = {}


def openings_for(policy: Policy) -> Openings:
    sandbox, rights = policy.sandbox, policy.rights
    if sandbox.network or not sandbox.confines:
        return Openings()
    ports = sandbox.ports if rights.ports else ()
    if rights.hosts == "none":
        return Openings(ports)
    hosts = () if rights.hosts == "refused" else sandbox.hosts
    if rights.hosts in ("also_of_setup", "any"):
        hosts += sandbox.setup_hosts
    local = {port for name, port in map(split_host, hosts) if name in _THIS_MACHINE and port}
    local |= _local_registries(Path(policy.root))
    proxy_port = next(port for port in PROXY_PORTS if port not in {*ports, *local})
    return Openings(ports, hosts, rights.hosts == "any", tuple(sorted(local)), proxy_port)


def save_openings(policy: Policy, openings: Openings) -> None:
    Path(policy.folder, "openings.json").write_bytes(msgspec.json.encode(openings))


def saved_openings(policy: Policy) -> Openings:
    """What the process that opened the shell serves. A vendor's hook asks from another process."""
    with suppress(FileNotFoundError):
        return msgspec.json.decode(Path(policy.folder, "openings.json").read_bytes(), type=Openings)
    return Openings()


def split_host(entry: str) -> tuple[str, int]:
    """The name in lower case, and the port, which is 0 if there is none."""
    if found := re.fullmatch(r"(\[.*\]|[^:]*):(\d+)", entry):
        return found[1].strip("[]").lower().rstrip("."), int(found[2])
    return entry.strip("[]").lower().rstrip("."), 0


def host_entry(host: str, port: int) -> str:
    """The entry of `hosts` that opens exactly this."""
    name = _plain(host)
    if ":" in name:
        name = f"[{name}]"
    return name if port in (80, 443) else f"{name}:{port}"


def _plain(host: str) -> str:
    return "localhost" if host in _THIS_MACHINE else host


def _local_registries(root: Path) -> set[int]:
    texts = [f"registry {value}" for name, value in os.environ.items() if _NAMING_A_REGISTRY.fullmatch(name)]
    for name in _NAMING_REGISTRIES:
        for file in (root / name, *(file for _, file in in_home(name))):
            with suppress(OSError):
                if file.is_file():
                    text = os.fsdecode(file.read_bytes())
                    # In TOML and XML the address is a line or two below the word.
                    texts.append(re.sub(r"\n(?=\s*(<\w|url *=|name *=))", " ", text))
    ports = map(int, _LOCAL_REGISTRY.findall("\n".join(texts)))
    return {port for port in ports if 0 < port < 65536}
