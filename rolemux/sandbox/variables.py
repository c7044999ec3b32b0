"""The environment of a confined command: what it sees of the person's, and what points its tools inside."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase, translate
from pathlib import Path

from rolemux.process.environment import loopback_unproxied, worker_env
from rolemux.process.worktree_env import own_environment
from rolemux.sandbox import keys
from rolemux.sandbox.folder import Folder
from rolemux.sandbox.home import Home
from rolemux.sandbox.openings import Openings
from rolemux.sandbox.policy import Policy
from rolemux.sandbox.tool_settings import rust_override
from rolemux.sandbox.toolchains import MOVED_BY, in_home

_ALLOWED = """
    PATH USER LOGNAME SHELL TERM COLORTERM COLUMNS LINES LANG LANGUAGE LC_* TZ TZDIR CI NO_COLOR FORCE_COLOR
    SOURCE_DATE_EPOCH ROLEMUX_WORKER GIT_AUTHOR_* GIT_COMMITTER_* GIT_CONFIG_* GIT_OPTIONAL_LOCKS
    GIT_EXEC_PATH PYTHON* VIRTUAL_ENV CONDA_* PYENV_* UV_* PIP_* POETRY_VIRTUALENVS_* DJANGO_SETTINGS_MODULE
    NODE_* NVM_* FNM_* VOLTA_HOME NPM_CONFIG_* PNPM_* YARN_* COREPACK_* BUN_INSTALL PLAYWRIGHT_BROWSERS_PATH
    CARGO_* RUST* GOROOT GOFLAGS GOPROXY GOPRIVATE GO*SUMDB GONOPROXY GOINSECURE GOTOOLCHAIN GOEXPERIMENT GOOS
    GOARCH CGO_* JAVA_* JDK_* CLASSPATH M2_HOME MAVEN_* GRADLE_* SDKMAN_* ANDROID_HOME ANDROID_SDK_ROOT
    DOTNET_* FLUTTER_ROOT GEM_HOME GEM_PATH RUBY* RBENV_* BUNDLE_GEMFILE BUNDLE_PATH BUNDLE_WITHOUT PERL5LIB
    MISE_* ASDF_* OPAM* NIX_* LOCALE_ARCHIVE HOMEBREW_PREFIX DEVELOPER_DIR SDKROOT MACOSX_DEPLOYMENT_TARGET
    CC CXX AR LD CFLAGS CXXFLAGS CPPFLAGS LDFLAGS MAKEFLAGS CMAKE_* CPATH *_INCLUDE_PATH *LIBRARY_PATH
    PKG_CONFIG_* SSL_CERT_* *_CA_BUNDLE GIT_SSL_CAINFO
""".split()  # noqa: SIM905
_OF_PACKAGE_MANAGERS = """
    NPM_* NODE_AUTH_TOKEN PNPM_* YARN_* BUN_* PIP_* UV_* POETRY_* PDM_* CARGO_REGISTR* GOPROXY GOAUTH BUNDLE_*
    MAVEN_* ORG_GRADLE_PROJECT_* COMPOSER_AUTH NUGET* HEX_*
""".split()  # noqa: SIM905
# These belong to the shell or the desktop from which the sandbox is started.
_OF_THE_OUTSIDE = """
    PWD OLDPWD BASH_ENV ZDOTDIR BASH_FUNC_* DBUS_SESSION_BUS_ADDRESS DISPLAY WAYLAND_DISPLAY RUSTC_WRAPPER
    CLAUDE_CODE_*
""".split()  # noqa: SIM905
# Where one of these holds a path, a tool would try to write there. Without it, it takes the private HOME.
_NAMING_A_FOLDER = """
    XDG_*_HOME XDG_RUNTIME_DIR TMP TEMP ENV *CACHE *CACHE_DIR *CACHE_FOLDER *CACHE_PATH *_STORE_DIR
    *_STATE_DIR GOBIN PYTHONPYCACHEPREFIX CARGO_TARGET_DIR CARGO_BUILD_TARGET_DIR DENO_DIR
""".split()  # noqa: SIM905
_IS_ALLOWED, _IS_A_PACKAGE_MANAGERS, _IS_OF_THE_OUTSIDE, _NAMES_A_FOLDER = (
    re.compile("|".join(map(translate, names)), re.IGNORECASE).match
    for names in (_ALLOWED, _OF_PACKAGE_MANAGERS, _OF_THE_OUTSIDE, _NAMING_A_FOLDER)
)
_NAMING_AUTHORITIES = (
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "npm_config_cafile",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "PIP_CERT",
)
_OFFLINE = {"npm_config_offline": "true", "CARGO_NET_OFFLINE": "true", "UV_OFFLINE": "1", "PIP_RETRIES": "0"}
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
_DOWNLOAD_CACHES = {"npm_config_cache": "npm", "PIP_CACHE_DIR": "pip", "UV_CACHE_DIR": "uv"}


def _visible_variables(policy: Policy) -> dict[str, str]:
    """Those of the person's variables that the command may see."""
    kept = {}
    for_registries = _named_by_package_settings(policy) if policy.rights.package_credentials else set()
    for name, value in worker_env().items():
        if any(fnmatchcase(name.lower(), pattern.lower()) for pattern in policy.forbidden.variables):
            continue
        if any(fnmatchcase(name, pattern) for pattern in policy.sandbox.variables):
            kept[name] = value
        elif name in policy.sandbox.key_variables or _is_of_the_outside(name, value):
            continue
        elif policy.rights.package_credentials and (name in for_registries or _IS_A_PACKAGE_MANAGERS(name)):
            kept[name] = value
        elif name.lower().endswith("_proxy"):
            # Without `network`, the person's proxy cannot be reached, but only RoleMux's.
            if policy.sandbox.network and not keys.holds_secret(value):
                kept[name] = value
        elif re.fullmatch(r"GIT_CONFIG_(KEY|VALUE)_\d+", name):  # git refuses to run if one is missing.
            kept[name] = keys.without_secrets(value)
        elif keys.is_secret_name(name):
            continue
        elif _IS_ALLOWED(name):
            kept[name] = keys.without_secrets(value)
        elif policy.rights.variables == "all_but_credentials" and not keys.holds_secret(value):
            kept[name] = value
    return kept


def _is_of_the_outside(name: str, value: str) -> bool:
    names_a_folder = _NAMES_A_FOLDER(name) and value.startswith(("/", "~"))
    return bool(name in MOVED_BY or names_a_folder or _IS_OF_THE_OUTSIDE(name))


def _named_by_package_settings(policy: Policy) -> set[str]:
    """The variables that settings refer to, as in `_authToken=${GITHUB_TOKEN}`."""
    names = set()
    for name in (".npmrc", ".yarnrc.yml", ".m2/settings.xml"):
        files = [file for _, file in in_home(name)] + [Path(policy.checkout or policy.root, name)]
        for file in files:
            with suppress(OSError):
                names |= set(re.findall(r"\$\{(?:env\.)?(\w+)", os.fsdecode(file.read_bytes())))
    return names


def confined_env(
    policy: Policy, home: Home, openings: Openings, git_settings: Mapping[str, str]
) -> dict[str, str]:
    env = _visible_variables(policy)
    env |= {
        "HOME": str(home.path),
        "TMPDIR": str(policy.temporary),
        "TMPPREFIX": str(policy.temporary / "zsh"),
        "PATH": f"{env.get('PATH', os.defpath)}{os.pathsep}{policy.programs}",
    }
    env |= _for_package_managers(policy, home, env)
    if openings.proxy_port:
        env |= _for_the_proxy(openings.proxy_port, env)
        if policy.authorities.exists():
            env |= dict.fromkeys(_NAMING_AUTHORITIES, str(policy.authorities))
    elif not policy.sandbox.network:
        env |= _OFFLINE
    for key, value in git_settings.items():
        slot = int(env["GIT_CONFIG_COUNT"])
        env |= {f"GIT_CONFIG_KEY_{slot}": key, f"GIT_CONFIG_VALUE_{slot}": value}
        env["GIT_CONFIG_COUNT"] = str(slot + 1)
    return env


def _with_options(env: Mapping[str, str], name: str, options: str) -> dict[str, str]:
    """The variable `name`, with `options` after those that it has."""
    return {name: f"{env.get(name, '')} {options}".strip()}


def _for_package_managers(policy: Policy, home: Home, env: Mapping[str, str]) -> dict[str, str]:
    root, checkout = Path(policy.root), Path(policy.checkout or policy.root)
    added = {
        "npm_config_update_notifier": "false",
        "UV_LINK_MODE": "copy",  # Its cache is on another mount, and it would warn of that each time.
        "MISE_TRUSTED_CONFIG_PATHS": os.pathsep.join([str(root), str(home.path)]),
        "pnpm_config_store_dir": _pnpm_store(root, home),
    }
    if not policy.may_install:
        # Or they would first try to bring the read-only dependencies up to date.
        added["pnpm_config_verify_deps_before_run"] = "false"
        if own_environment(root) or "UV_PROJECT_ENVIRONMENT" in env:
            added["UV_NO_SYNC"] = "1"
    if (root / "pnpm-lock.yaml").exists():  # Before 11 it reads only this, of which npm would warn.
        added["npm_config_store_dir"] = added["pnpm_config_store_dir"]
    if home.downloads:
        added |= {variable: str(home.downloads / name) for variable, name in _DOWNLOAD_CACHES.items()}
    if "RUSTUP_TOOLCHAIN" not in env and (toolchain := rust_override(checkout)):
        added["RUSTUP_TOOLCHAIN"] = toolchain
    if os.path.isdir((caches := next(in_home(".gradle/caches"))[1]) / "modules-2"):
        added["GRADLE_RO_DEP_CACHE"] = str(caches)
    return added


def _pnpm_store(root: Path, home: Home) -> str:
    """Where pnpm is to keep its store. It refuses to add to packages that came from another one."""
    with suppress(OSError), Folder.at(root, "node_modules", make=False) as packages:
        record = os.fsdecode(packages.read(".modules.yaml"))
        found = re.search(r"""storeDir"?: *["']?(/[^"'\n]*)/v\d+""", record)
        if found and Path(found[1]).is_relative_to(home.path):
            return found[1]
    return str(home.path / ".local/share/pnpm/store")


def _for_the_proxy(port: int, env: Mapping[str, str]) -> dict[str, str]:
    address = f"http://127.0.0.1:{port}"
    java = [f"-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port}" for scheme in ("http", "https")]
    for_java = " ".join([*java, "-Daether.connector.http.useSystemProperties=true"])
    return {
        **dict.fromkeys((*_PROXY_VARIABLES, "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"), address),
        **loopback_unproxied({}),
        **_with_options(env, "MAVEN_OPTS", for_java),
        **_with_options(env, "GRADLE_OPTS", for_java),
    }
