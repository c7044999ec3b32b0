"""Finds the person's compilers, interpreters and version managers, so that a command gets the same ones."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from rolemux.process.worktree_env import PYTHON_HOOK, is_environment
from rolemux.sandbox.policy import entries_of, real
from rolemux.sandbox.view import View

# Where a pattern has a wildcard, the folder around its matches stays writable, so set-up can add a version.
IN_HOME = """
    .pyenv .rbenv .nodenv .goenv .jenv .asdf .rvm .nvm/versions .nvm/alias .nvm/nvm.sh .volta/bin .volta/tools
    .fnm .sdkman/candidates .rustup/toolchains/* .rustup/settings.toml .cargo/bin .bun/bin .deno/bin .ghcup
    .opam .juliaup .jdks .gradle/jdks/* .gradle/caches/modules-2 .gem/ruby .local/share/gem/ruby .local/lib
    .virtualenvs .conda/envs .nix-profile Android/Sdk Library/Android/sdk Library/Python Library/Java
    .local/share/uv/python/*-* .local/share/uv/tools .local/share/pipx/venvs .local/pipx/venvs
    .local/share/virtualenvs .local/share/hatch/env .local/share/pdm/venvs .local/share/fnm
    .local/share/mise/installs/* .local/share/mise/plugins .local/share/mise/shims .local/share/pnpm/.tools
    .local/share/pnpm/global .cache/pypoetry/virtualenvs .cache/ms-playwright/*-* .cache/Cypress/*
    .cache/puppeteer/* .cache/node/corepack/v1/*/* .cache/huggingface/hub/* .cache/pre-commit/repo*
    .config/git/ignore .config/git/attributes
""".split()  # noqa: SIM905
# A variable that moves a part of HOME. Inside the sandbox it is unset, and the part is in its usual place.
MOVED_BY = {
    "NPM_CONFIG_USERCONFIG": ".npmrc",
    "npm_config_userconfig": ".npmrc",
    "PIP_CONFIG_FILE": ".config/pip/pip.conf",
    "UV_CONFIG_FILE": ".config/uv/uv.toml",
    "GOENV": ".config/go/env",
    "NETRC": ".netrc",
    "GOMODCACHE": "go/pkg/mod",
    "GOPATH": "go",
    "CARGO_HOME": ".cargo",
    "RUSTUP_HOME": ".rustup",
    "GRADLE_USER_HOME": ".gradle",
    "NUGET_PACKAGES": ".nuget/packages",
    "PUB_CACHE": ".pub-cache",
    "MISE_DATA_DIR": ".local/share/mise",
    "MISE_CONFIG_DIR": ".config/mise",
    "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
    "COREPACK_HOME": ".cache/node/corepack",
    "PRE_COMMIT_HOME": ".cache/pre-commit",
    "HF_HOME": ".cache/huggingface",
    "XDG_CACHE_HOME": ".cache",
    "XDG_DATA_HOME": ".local/share",
    "XDG_CONFIG_HOME": ".config",
}
_ON_MACOS = {
    ".cache": "Library/Caches",
    ".config": "Library/Application Support",
    ".local/share": "Library/Application Support",
}
_NAMING_AN_INSTALLATION = """
    VIRTUAL_ENV CONDA_PREFIX UV_PROJECT_ENVIRONMENT JAVA_HOME GOROOT M2_HOME MAVEN_HOME GRADLE_HOME
    PYENV_ROOT RBENV_ROOT ASDF_DIR ASDF_DATA_DIR GEM_HOME GEM_PATH ANDROID_HOME ANDROID_SDK_ROOT DOTNET_ROOT
    FLUTTER_ROOT PLAYWRIGHT_BROWSERS_PATH NODE_PATH PYTHONPATH PERL5LIB CLASSPATH LD_LIBRARY_PATH LIBRARY_PATH
    CPATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE
    NODE_EXTRA_CA_CERTS PIP_CERT CARGO_HTTP_CAINFO GIT_SSL_CAINFO
""".split()  # noqa: SIM905
# A folder that holds one of these is an installation and nothing else.
_SIGNS = ("pyvenv.cfg", "conda-meta", "Cellar", "shims", "lib/modules", "pkg/tool", "bin/flutter")
_PROGRAM_FOLDERS = ("bin", "sbin", "lib", "lib64", "libexec", "include", "share", "boot", "conf")
_WINDOWS_DRIVE = re.compile(r"/mnt/[a-z](/|$)")


def in_home(pattern: str) -> Iterator[tuple[str, Path]]:
    """Where a pattern for HOME applies: as it is in a private HOME, and the person's own folder for it.

    Both stop before the first wildcard. macOS has a second place for some.
    """
    usual, variables = _usual_place(pattern)
    folder = Path(f"{os.path.expanduser('~')}/{usual}")
    for variable in variables:
        moved = os.environ.get(variable, "").partition(os.pathsep)[0]
        if os.path.isabs(moved):
            folder = Path(moved + usual.removeprefix(MOVED_BY[variable]))
            break
    yield usual, folder
    for part, apples in _ON_MACOS.items() if sys.platform == "darwin" else ():
        if usual.startswith(f"{part}/"):
            name = apples + usual.removeprefix(part)
            yield name, Path.home() / name


@cache
def _usual_place(pattern: str) -> tuple[str, list[str]]:
    """The pattern up to its first wildcard, and the variables that would move that."""
    usual = pattern.partition("*")[0].rpartition("/")[0] if "*" in pattern else pattern
    return usual, [variable for variable, part in MOVED_BY.items() if f"{usual}/".startswith(f"{part}/")]


def wildcards_of(pattern: str) -> list[str]:
    """The parts of a pattern that `in_home` leaves off."""
    parts = pattern.split("/")
    return next((parts[index:] for index, part in enumerate(parts) if "*" in part), [])


def show_toolchains(view: View, project_folders: list[Path], environments: list[Path]) -> dict[str, Path]:
    """Returns what was shown of HOME's usual places, by its name there.

    A model may have written a link in one of the `project_folders`, so none there is followed.
    """
    found = dict(_installed_in_home())
    for path in found.values():
        view.show_tool(path)
    for name in _NAMING_AN_INSTALLATION:
        for path in _paths_in(name, project_folders):
            view.show_tool(path)
            _show_base_python(view, path)
    for folder in _paths_in("PATH", project_folders):
        _show_programs(view, folder)
    for environment in environments:
        _show_base_python(view, environment)
    _show_installation(view, own_python().parent)
    view.show_tool(Path(PYTHON_HOOK))
    return found


def own_python() -> Path:
    """The interpreter that runs RoleMux, without its environment."""
    return real(getattr(sys, "_base_executable", sys.executable))


def _installed_in_home() -> Iterator[tuple[str, Path]]:
    for pattern in IN_HOME:
        for name, folder in in_home(pattern):
            if not os.path.exists(folder):
                continue
            wildcards = "/".join(wildcards_of(pattern))
            for path in sorted(folder.glob(wildcards)) if wildcards else [folder]:
                yield str(name / path.relative_to(folder)), path


def _paths_in(variable: str, project_folders: list[Path]) -> Iterator[Path]:
    for entry in dict.fromkeys(os.environ.get(variable, "").split(os.pathsep)):
        # WSL puts Windows' programs on the PATH. They cannot start in the sandbox.
        if os.path.isabs(entry) and not _WINDOWS_DRIVE.match(entry) and os.path.exists(entry):
            path = Path(entry)
            if not any(each.is_relative_to(top) for each in (path, real(path)) for top in project_folders):
                yield path


def _show_programs(view: View, folder: Path) -> None:
    """Shows a folder of the PATH, and the installations to which its links lead."""
    _show_installation(view, folder)
    if folder.parts[-2:] == ("node_modules", ".bin"):  # Its programs load the packages around it.
        view.show_tool(folder.parent)
    if real(folder) in (Path("/usr/bin"), Path("/usr/sbin"), Path("/bin"), Path("/sbin")):
        return  # Their many links stay within the system.
    for entry in entries_of(folder):
        if entry.is_symlink() and entry.is_file() and os.access(entry, os.X_OK):
            program = real(entry.path)
            if not view.is_shown(program) and program.parent.name == "bin":
                _show_installation(view, program.parent)
            if "/" in os.readlink(entry):
                view.show(Path(entry.path))


def _show_installation(view: View, programs: Path) -> None:
    """Shows a folder of programs, with the libraries beside it. The rest may be somebody's own work."""
    view.show_tool(programs)
    top = real(programs).parent
    if programs.name not in ("bin", "sbin", "shims", "condabin") or top == view.home:
        return
    if not view.is_shown(top) and top != view.home / ".local":
        if any(os.path.exists(top / sign) for sign in _SIGNS):
            view.show_tool(top)
        for name in _PROGRAM_FOLDERS if os.path.isdir(top / "lib") or os.path.isdir(top / "libexec") else ():
            view.show_tool(top / name)
    if is_environment(top):
        _show_base_python(view, top)


def _show_base_python(view: View, environment: Path) -> None:
    with suppress(OSError):
        settings = os.fsdecode((environment / "pyvenv.cfg").read_bytes())
        for folder in map(Path, re.findall(r"^home *= *(/.*?)\s*$", settings, re.MULTILINE)):
            pythons = [each for each in folder.glob("python*") if each.is_file() and os.access(each, os.X_OK)]
            if folder.name == "bin" and pythons and real(folder.parent) != real(environment):
                for python in pythons:
                    view.show(python)
                for programs in {folder, *(real(python).parent for python in pythons)}:
                    if not is_environment(programs.parent) or os.path.exists(programs.parent / "conda-meta"):
                        _show_installation(view, programs)
