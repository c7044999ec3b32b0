"""The environment of a confined command: no keys, and caches that it can write."""

import os
from contextlib import suppress
from pathlib import Path

from rolemux.process.environment import worker_env
from rolemux.sandbox.keys import without_keys
from rolemux.sandbox.policy import Policy

_CACHES = {
    "npm_config_cache": "npm",
    "UV_CACHE_DIR": "uv",
    "PIP_CACHE_DIR": "pip",
    "GOCACHE": "go-build",
    "CCACHE_DIR": "ccache",
    "MPLCONFIGDIR": "matplotlib",
    "XDG_STATE_HOME": "state",
}
# What these keep in the user's cache is installed there, and could not be fetched again.
_INSTALLED = (
    "pypoetry",
    "pre-commit",
    "ms-playwright",
    "Cypress",
    "puppeteer",
    "node",
    "huggingface",
    "deno",
)
_OFFLINE = {"npm_config_offline": "true", "CARGO_NET_OFFLINE": "true", "UV_OFFLINE": "1", "PIP_RETRIES": "0"}
# They belong to the shell that starts the sandbox.
_OF_THE_OUTER_SHELL = ("PWD", "OLDPWD", "BASH_ENV", "ZDOTDIR", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS")


def confined_env(policy: Policy, cache: Path) -> dict[str, str]:
    env = {name: value for name, value in worker_env().items() if name not in _OF_THE_OUTER_SHELL}
    env = without_keys(env, policy)
    if not policy.sandbox.network:
        # A proxy cannot be reached, and would be asked even for the command's own server.
        env = {name: value for name, value in env.items() if not name.lower().endswith("_proxy")} | _OFFLINE
    users = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    for name in _INSTALLED:
        with suppress(FileExistsError):
            if os.path.isdir(users / name):
                (cache / name).symlink_to(users / name)
    return env | {
        **{variable: str(cache / name) for variable, name in _CACHES.items()},
        "XDG_CACHE_HOME": str(cache),
        "TMPDIR": str(policy.temporary),
        "PATH": f"{env.get('PATH', os.defpath)}{os.pathsep}{policy.programs}",
        "UV_NO_SYNC": "1",  # Or `uv run` would fail at rewriting the environment.
        "npm_config_update_notifier": "false",
    }
