"""Which GitHub, which repository and which token. Nothing here uses the network."""

import os
import re
import subprocess
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import urlsplit

from rolemux.config.schema import Config
from rolemux.errors import RoleMuxError
from rolemux.gitstore.remotes import remote_urls
from rolemux.gitstore.repository import Repository

_CLOUD_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN")
_SERVER_VARIABLES = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_REMOTE_URL = re.compile(
    r"(?:(?P<scheme>https?|ssh|git|git\+ssh)://)?(?:[^/]*@)?(?P<host>[a-z0-9][a-z0-9.-]*)"
    r"(?(scheme)(?P<port>:\d+)?/|:/?)(?P<name>[\w.-]+/[\w.-]+?)(?:\.git)?/?",
    re.IGNORECASE | re.ASCII,
)
_NUMBERED = re.compile(
    r"(?:(?:https?://)?(?:www\.)?(?P<host>[^/]+)/(?P<name>[\w-][\w.-]*/\.?[\w-][\w.-]*)/(?:issues|pull)/|#)?"
    r"(?P<number>[1-9]\d{0,9})(?(host)(?:[/?#].*)?)",
    re.IGNORECASE | re.ASCII,
)
_GH_SECONDS = 15


class Target(NamedTuple):
    """The repository on GitHub that pull requests go to, and the remote that branches are pushed to."""

    host: str
    api_url: str
    repository: str
    remote: str
    remotes_repository: str | None
    """The one that the remote's URL names. If that is not `repository`, it may be a fork of it."""


class Token(NamedTuple):
    value: str
    source: str

    def __repr__(self) -> str:
        return f"the token from {self.source}"


class _Place(NamedTuple):
    host: str
    name: str


class GitHubStatus(NamedTuple):
    """What `doctor` says about GitHub."""

    host: str = ""
    repository: str = ""
    token_source: str = ""
    """A variable's name, or `gh`. Empty without a token."""
    remedy: str = ""
    """What stands in the way of `approval publish`, and what to do about it. Empty if nothing does."""


def github_status(repo: Repository, config: Config) -> GitHubStatus:
    status = GitHubStatus()
    try:
        target = find_target(repo, config)
        status = GitHubStatus(target.host, target.repository)
        return status._replace(token_source=find_token(target).source)
    except RoleMuxError as error:
        return status._replace(remedy=error.message)


def find_target(repo: Repository, config: Config) -> Target:
    config.require("github")
    settings = config.values.github
    remote = settings.remote
    if not (urls := remote_urls(repo, remote)):
        message = f"This repository has no remote {remote}. Add it, or name another in github.remote."
        raise RoleMuxError("NO_GITHUB", message)
    places = _places(urls)
    first_name = places[0].name if places else None
    if settings.api_url:
        api_url = settings.api_url.rstrip("/")
        host = _host_of_api(api_url)
        named = next((place.name for place in places if place.host == host), first_name)
    elif chosen := next((place for place in places if _may_get_token(place.host)), None):
        host, api_url, named = chosen.host, _api_of(chosen.host), chosen.name
    else:
        host = _usual_host()
        api_url = _api_of(host)
        # An SSH alias hides the host, but still tells a fork from the repository that is configured.
        named = first_name if settings.repository else None
    if repository := settings.repository or named:
        return Target(host, api_url, repository, remote, named)
    message = f'The remote {remote} is not on GitHub. If it is, set github.repository = "owner/name"'
    if places:
        message += f"; for GitHub Enterprise run `gh auth login -h {places[0].host}` or set github.api_url"
    raise RoleMuxError("NO_GITHUB", f"{message}.")


def find_numbered(repo: Repository, config: Config, typed: str, flag: str) -> tuple[Target, int]:
    """The issue or pull request that a number or a URL stands for."""
    if not (found := _NUMBERED.fullmatch(typed.strip())):
        raise RoleMuxError(
            "USAGE", f"{flag} {typed[:100]!r} is neither a number nor the URL of one on GitHub."
        )
    if not found["host"]:
        return find_target(repo, config), int(found["number"])
    config.require("github")
    host, settings = found["host"].lower(), config.values.github
    is_configured = settings.api_url and _host_of_api(settings.api_url) == host
    if not re.fullmatch(r"[a-z0-9][a-z0-9.:-]*", host) or not (is_configured or _may_get_token(host)):
        message = f"{host[:100]!r} is no GitHub of yours. Log in to it with `gh`, or set github.api_url."
        raise RoleMuxError("NO_GITHUB", message)
    api_url = _api_of(host)
    if settings.api_url and is_configured:
        api_url = settings.api_url.rstrip("/")
    return Target(host, api_url, found["name"], settings.remote, None), int(found["number"])


def address_of(repo: Repository, target: Target) -> str:
    """Where git finds the repository. If the remote is a fork, that is the fork's URL with the other name."""
    fork = target.remotes_repository
    if fork is None or fork.lower() == target.repository.lower():
        return target.remote
    url = next(url for url in remote_urls(repo, target.remote) if _REMOTE_URL.fullmatch(url))
    return target.repository.join(url.rsplit(fork, 1))


def find_token(target: Target) -> Token:
    host = target.host
    variables = _CLOUD_VARIABLES if _is_cloud(host) else _SERVER_VARIABLES
    # On an Enterprise Server, Actions hands out its token as GITHUB_TOKEN.
    token = _from_variables(variables) or _from_gh(host) or _from_variables(_CLOUD_VARIABLES)
    if token is None:
        message = f"There is no token for {host}. Set {variables[0]}, or run `gh auth login -h {host}`."
        raise RoleMuxError("AUTH_REQUIRED", message)
    if not re.fullmatch("[!-~]+", token.value):
        message = f"The token from {token.source} holds characters that no token has. Set it anew."
        raise RoleMuxError("AUTH_REQUIRED", message)
    return token


def _places(urls: Iterable[str]) -> list[_Place]:
    """The host and the repository in each URL that has both."""
    places = []
    for url in urls:
        if not (found := _REMOTE_URL.fullmatch(url)):
            continue
        host = found["host"].lower().removeprefix("www.")
        # An SSH port says nothing about where the API listens.
        if found["port"] not in (None, ":443") and found["scheme"].lower() == "https":
            host += found["port"]
        if host == "ssh.github.com":
            host = "github.com"
        places.append(_Place(host, found["name"]))
    return places


def _host_of_api(api_url: str) -> str:
    host = urlsplit(api_url).netloc.rpartition("@")[2].lower()
    return host.removeprefix("api.") if _is_cloud(host.removeprefix("api.")) else host


def _api_of(host: str) -> str:
    return f"https://api.{host}" if _is_cloud(host) else f"https://{host}/api/v3"


def _is_cloud(host: str) -> bool:
    return host == "github.com" or host.endswith(".ghe.com")


def _usual_host() -> str:
    return os.environ.get("GH_HOST", "").strip().lower() or "github.com"


def _may_get_token(host: str) -> bool:
    """Whether the user chose this host. A remote's URL alone could name any git server."""
    return _is_cloud(host) or host == _usual_host() or _from_gh(host) is not None


def _from_variables(names: tuple[str, ...]) -> Token | None:
    for name in names:
        if value := os.environ.get(name, "").strip():
            return Token(value, name)
    return None


def _from_gh(host: str) -> Token | None:
    """The login that gh has stored. With the variables set, it would answer with them for any host."""
    env = dict(os.environ)
    for name in _CLOUD_VARIABLES + _SERVER_VARIABLES:
        env.pop(name, None)
    try:
        done = subprocess.run(
            ["gh", "auth", "token", "--hostname", host],
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_GH_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    value = done.stdout.decode(errors="replace").strip()
    if done.returncode or not value:
        return None
    return Token(value, "gh")
