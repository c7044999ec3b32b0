"""What a package manager's commands mean. No registry is named here: each tool says where its own is."""

import re
import shlex

from msgspec import Struct


class Manager(Struct, frozen=True):
    adds: str
    """The verbs that put a package into the manifest, with `|` between them."""
    install: str
    """The command that installs whatever the manifest names."""
    manifest: str
    locks: tuple[str, ...]
    probe: str = ""
    """A command that only asks the registry something, so that the proxy's refusal names its host."""


_ASK_NPM = "npm view example"
_MANAGERS = {
    "npm": Manager("install|i|add", "npm install", "package.json", ("package-lock.json",), _ASK_NPM),
    "pnpm": Manager("install|i|add", "pnpm install", "package.json", ("pnpm-lock.yaml",), _ASK_NPM),
    "yarn": Manager("add", "yarn install", "package.json", ("yarn.lock",), "yarn npm info x || yarn info x"),
    "bun": Manager("install|i|add", "bun install", "package.json", ("bun.lock", "bun.lockb"), _ASK_NPM),
    # Without `--inexact`, it would remove the extras that the person has installed.
    "uv": Manager("add", "uv sync --inexact", "pyproject.toml", ("uv.lock",), "echo x | uv pip compile -"),
    "poetry": Manager("add", "poetry install", "pyproject.toml", ("poetry.lock",), "poetry add --dry-run x"),
    "cargo": Manager("add", "cargo fetch", "Cargo.toml", ("Cargo.lock",), "cargo add --dry-run example"),
    "go": Manager("get", "go mod download", "go.mod", ("go.sum",), "go list -m example.com/x@latest"),
    "bundle": Manager("add", "bundle install", "Gemfile", ("Gemfile.lock",)),
    "composer": Manager("require", "composer install", "composer.json", ("composer.lock",)),
}
_PIP = r"(?:\S*/)?(?:uv pip|python[\d.]* -m pip|pip3?)"
_PROGRAM = rf"(?P<program>{_PIP}|{'|'.join(_MANAGERS)})"
_INSTALLS = r"(?P<verb>install|i|ci|add|get|require|sync|lock|fetch|update|mod tidy|mod download)"
_LOOKS_UP = "view|info|search|outdated|index|download"
_ONE_INSTALL = re.compile(rf"(?P<cd>cd (?P<folder>[\w./-]+) && )?{_PROGRAM} +{_INSTALLS}(?P<rest>(?: .*)?)")
_ANYWHERE = re.compile(rf"(?:^|[;&|(])\s*{_PROGRAM} +(?:{_INSTALLS}|{_LOOKS_UP})(?![\w-])", re.MULTILINE)
# These say only where in the manifest a package goes, or how much the tool prints.
_OF_ADDING = re.compile(r"-[DEOPSdq]|--(save(-\w+)?|dev|exact|build|no-default-features|quiet|silent)")
_OF_ADDING_WITH_A_VALUE = ("-F", "--features", "--group", "--workspace", "-w", "--filter", "-p", "--package")
_OF_INSTALLING = ("--no-audit", "--no-fund", "--legacy-peer-deps", "--ignore-scripts")


class Install(Struct, frozen=True):
    """One command that installs packages."""

    lasting: str
    """What keeps them installed. To repeat `npm install x` would bring back a package that was taken out."""
    probe: str
    folder: str
    manifest: str = ""
    """The name of the manifest, if the command adds to it."""
    locks: tuple[str, ...] = ()


def read_install(command: str) -> Install | None:
    """None unless `command` begins with a package manager's install, perhaps after a `cd`."""
    found = _ONE_INSTALL.fullmatch(command.strip())
    if found is None:
        return None
    cd, folder, program = found["cd"] or "", found["folder"] or ".", found["program"]
    if (manager := _MANAGERS.get(program)) is None:
        probe = _MANAGERS["uv"].probe if program.endswith("uv pip") else f"{program} index versions example"
        return Install(command, cd + probe, folder)
    probe = manager.probe and cd + manager.probe
    options = _options_beside_packages(found["rest"])
    if options is None or found["verb"] not in manager.adds.split("|"):
        return Install(command, probe, folder, locks=manager.locks)
    return Install(cd + " ".join([manager.install, *options]), probe, folder, manager.manifest, manager.locks)


def _options_beside_packages(arguments: str) -> list[str] | None:
    """Those that a later install needs too. None if no package is named, or an argument is not understood."""
    lexer = shlex.shlex(arguments, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = iter(list(lexer))
    except ValueError:
        return None
    options, has_a_package = [], False
    for word in words:
        if word in _OF_ADDING_WITH_A_VALUE:
            next(words, None)
        elif word in _OF_INSTALLING:
            options.append(word)
        elif re.match(r"[\w@]", word):
            has_a_package = True
        elif not (_OF_ADDING.fullmatch(word) or word.partition("=")[0] in _OF_ADDING_WITH_A_VALUE):
            return None
    return options if has_a_package else None


def advice_for(command: str, generators: tuple[str, ...]) -> str:
    """What to tell an implementer whose own shell has run `command`. Empty unless that needs a registry."""
    found = _ANYWHERE.search(command)
    if found is None:
        return ""
    ask = (
        "finish this turn with `needs_input`, and put the command that adds the package in `needs.commands`. "
        "After the person's yes, RoleMux runs it and you carry on."
    )
    for generator in generators:
        if (own := _ONE_INSTALL.fullmatch(generator.strip())) and own["program"] == found["program"]:
            return (
                f"RoleMux: only `{generator}`, typed exactly and alone, can reach the registry. Edit the "
                f"manifest and run that. If your scope lacks the manifest, {ask}"
            )
    return f"RoleMux: your shell cannot reach a registry. To add a dependency, {ask}"
