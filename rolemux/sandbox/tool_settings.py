"""Copies of the person's settings for package and version managers, with only what is known to be harmless.

Without them a tool would ask another registry, or pick another version, than it does for the person.
"""

import os
import re
import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from rolemux.config.disk import read_text
from rolemux.errors import RoleMuxError
from rolemux.sandbox import keys
from rolemux.sandbox.forbidden import matches
from rolemux.sandbox.toolchains import in_home

_HARMLESS = re.compile(
    r"(@[\w.-]+:)?registry|npmRegistryServer|(extra-)?index-url|find-links|trusted-host|timeout|cafile|cert"
    r"|strict-ssl|ignore-scripts|enableScripts|save-(exact|prefix)|legacy-peer-deps|engine-strict|node-linker"
    r"|auto-install-peers|shamefully-hoist|min(imum)?-release-age|require-virtualenv|legacy_version_file"
    r"|GO(PROXY|PRIVATE|SUMDB|NOSUMDB|NOPROXY|INSECURE|FLAGS|TOOLCHAIN|EXPERIMENT)|CGO_ENABLED"
    r"|org\.gradle\.(jvmargs|parallel|caching|java\.[\w.-]+)"
)
_TABLES = {
    ".cargo/config.toml": "source registries registry build target profile alias net http resolver",
    ".config/uv/uv.toml": "index index-url extra-index-url index-strategy native-tls system-certs pip "
    "python-preference python-downloads exclude-newer allow-insecure-host",
    ".config/mise/config.toml": "tools settings alias",
    ".config/pypoetry/config.toml": "virtualenvs installer repositories",
}
_LISTS = """
    .npmrc .yarnrc .yarnrc.yml .config/pnpm/rc .pip/pip.conf .config/pip/pip.conf .config/go/env .asdfrc
    .gradle/gradle.properties
""".split()  # noqa: SIM905
_MAVEN = ".m2/settings.xml"
_VERSION_FILES = (".python-version", ".node-version", ".nvmrc", ".ruby-version", ".java-version")
_NAMING_A_PATH = re.compile(
    r"""^\s*(?:cafile|cert|cainfo|directory|local-registry)\s*[= ]\s*"?([/~][^"\n]*)""", re.MULTILINE
)
NAMES = (*_LISTS, *_TABLES, _MAVEN, *_VERSION_FILES, ".tool-versions")


def harmless_settings(checkout: Path, denied: tuple[str, ...] = ()) -> dict[str, str]:
    """The text of each file that no `denied` pattern names, by its name in HOME."""
    copies = dict(_versions(checkout))
    filters: dict[str, Callable[[str, str], str]] = {_MAVEN: _maven_repositories}
    filters |= dict.fromkeys(_LISTS, _harmless_lines) | dict.fromkeys(_TABLES, _harmless_tables)
    for pattern, keep_harmless in filters.items():
        for name, file in in_home(pattern):
            if not os.path.isfile(file) or matches(denied, file):
                continue
            # A tool that cannot read its own settings says so when the person runs it.
            with suppress(RoleMuxError, ValueError, SyntaxError):
                copies[name] = keys.without_secrets(keep_harmless(pattern, read_text(file)))
    return copies


def paths_named_in(settings: dict[str, str]) -> list[Path]:
    """The certificates and the folders of vendored packages that the settings depend on."""
    # A model may have written a version file, but none of the others.
    named = _NAMING_A_PATH.findall("\n".join(text for name, text in settings.items() if _is_persons(name)))
    return [Path(os.path.expanduser(path.strip())) for path in named]


def _is_persons(name: str) -> bool:
    return name not in _VERSION_FILES and name != ".tool-versions"


def rust_override(checkout: Path) -> str | None:
    """The toolchain that `rustup override` has tied to the checkout's path, which a worktree lacks."""
    with suppress(RoleMuxError, ValueError):
        _, file = next(in_home(".rustup/settings.toml"))
        overrides: dict[str, str] = tomllib.loads(read_text(file)).get("overrides", {})
        return next(filter(None, (overrides.get(str(each)) for each in (checkout, *checkout.parents))), None)
    return None


def _versions(checkout: Path) -> Iterator[tuple[str, str]]:
    """The version files at or above the checkout. Tools look for them above the tree, as far as HOME."""
    folders = dict.fromkeys([checkout, *checkout.parents, Path.home()])
    for name in (*_VERSION_FILES, ".tool-versions"):
        files = [folder / name for folder in folders if os.path.isfile(folder / name)]
        # A model may have written a link in the checkout.
        files = [file for file in files if file.parent != checkout or not file.is_symlink()]
        texts = []
        for file in files:
            with suppress(RoleMuxError):
                texts.append(read_text(file))
        if name == ".tool-versions" and texts:
            lines = [line for text in reversed(texts) for line in text.splitlines() if line.strip()]
            yield name, "".join({line.split()[0]: f"{line}\n" for line in lines}.values())
        elif texts:
            yield name, texts[0]


def _harmless_lines(_name: str, text: str) -> str:
    kept, is_kept = [], False
    for line in text.splitlines():
        if re.fullmatch(r"\[\w+\]\s*", line):
            kept.append(line)
        elif re.fullmatch(r"\s+https?://\S+\s*", line):  # pip's lists go on over several lines.
            kept += [line] if is_kept else []
        else:
            name = re.match(r"""["']?(@[\w.-]+:registry|[\w.-]+)["']?\s*[=: ]""", line)
            is_kept = bool(name and _HARMLESS.fullmatch(name[1]) and "${" not in line)
            kept += [line] if is_kept else []
    return "".join(f"{line}\n" for line in kept)


def _harmless_tables(name: str, text: str) -> str:
    import tomlkit

    wanted = _TABLES[name].split()
    return tomlkit.dumps(
        _keyless({key: value for key, value in tomllib.loads(text).items() if key in wanted})
    )


def _keyless(value: Any) -> Any:
    if isinstance(value, list):
        return [_keyless(each) for each in value]
    if not isinstance(value, dict):
        return value
    # The sandbox has a proxy of its own, and a compiler's wrapper needs a server outside it.
    dropped = ("proxy", "rustc-wrapper", "target-dir", "build-dir", "cache-dir")
    return {
        key: _keyless(each)
        for key, each in value.items()
        if key not in dropped and not keys.is_secret_name(key)
    }


def _maven_repositories(_name: str, text: str) -> str:
    """Maven trusts a downloaded file only if it came from a repository that the settings still name."""
    from xml.etree import ElementTree

    settings = ElementTree.fromstring(text)
    for element in settings.iter():
        element.tag = element.tag.rpartition("}")[2]
    wanted = {
        "settings": ("mirrors", "profiles", "activeProfiles", "pluginGroups"),
        "profile": ("id", "activation", "repositories", "pluginRepositories"),
    }
    for element in [settings, *settings.iter("profile")]:
        element.attrib.clear()
        element[:] = [child for child in element if child.tag in wanted.get(element.tag, ())]
    return ElementTree.tostring(settings, encoding="unicode")
