"""The environment of a worker: a provider's program, or a check."""

import os
import re
from collections.abc import Mapping

from rolemux.process.worker import WORKER_VARIABLE

# What a git hook or alias exports would point the worker's git at another repository or index.
_GIT_LOCATION = (
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
)
# Prefixes of what an agent exports to its own shell. The user's logins and endpoints are not among them.
_HOST_SESSION = (
    "CLAUDECODE",
    "CLAUDE_CODE_CHILD_",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_EXECPATH",
    "CLAUDE_CODE_MESSAGING_",
    "CLAUDE_CODE_SESSION_",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_EFFORT",
    "CLAUDE_ENV_FILE",
    "CLAUDE_PID",
    "CLAUDE_PROJECT_DIR",
    "CODEX_CI",
    "CODEX_SANDBOX",
    "CODEX_SESSION_ID",
    "CODEX_THREAD_ID",
    "CODEX_TOOL_CALL_ID",
    "CODEX_VERSION",
    "COPILOT_AGENT_SESSION_ID",
    "COPILOT_CLI_BINARY_VERSION",
    "COPILOT_LOADER_PID",
)
_HOST_FLAGS = ("AI_AGENT", "COPILOT_CLI", "GEMINI_CLI", "OPENCODE")
# With these, an app that embeds Claude Code promises to supply the login. It cannot do so for a worker.
_HOST_LOGIN = re.compile(r"CLAUDE_CODE_(PROVIDER_MANAGED_BY_HOST|HOST_\w+|SDK_HAS_\w+|\w+_FILE_DESCRIPTOR)")
_PROXIES = ("http_proxy", "https_proxy", "all_proxy")
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1", "0.0.0.0")


def worker_env(overlay: Mapping[str, str] | None = None) -> dict[str, str]:
    """A fresh copy of the user's environment with `overlay` on top, which the caller may change."""
    env = _without_hosts_login(os.environ)
    env.update(overlay or {})
    for name in list(env):
        if name in _GIT_LOCATION or name in _HOST_FLAGS or name.startswith(_HOST_SESSION):
            del env[name]
    # Without these two, `git status` and `git diff` rewrite the user's index.
    count = env.get("GIT_CONFIG_COUNT", "").strip()
    slot = int(count) if count.isdecimal() else 0
    return env | {
        "GIT_OPTIONAL_LOCKS": "0",
        "GIT_CONFIG_COUNT": str(slot + 1),
        f"GIT_CONFIG_KEY_{slot}": "diff.autoRefreshIndex",
        f"GIT_CONFIG_VALUE_{slot}": "false",
        WORKER_VARIABLE: "1",
    }


def agent_env(overlay: Mapping[str, str] | None = None) -> dict[str, str]:
    """`worker_env` for an agent CLI, which would otherwise send even a local model's prompts to a proxy."""
    env = worker_env(overlay)
    if any(name.lower() in _PROXIES for name in env):
        env |= loopback_unproxied(env)
    return env


def loopback_unproxied(env: Mapping[str, str]) -> dict[str, str]:
    """The variables that keep a proxy from taking requests meant for this machine."""
    given = f"{env.get('no_proxy', '')} {env.get('NO_PROXY', '')}".replace(",", " ").split()
    # A star means every host only when it stands alone.
    exempt = "*" if "*" in given else ",".join(dict.fromkeys([*given, *_THIS_MACHINE]))
    return {"no_proxy": exempt, "NO_PROXY": exempt}


def _without_hosts_login(env: Mapping[str, str]) -> dict[str, str]:
    """`env` without a token that only the host can renew. Its endpoint stays, as it may be a gateway."""
    tokens = [env.get("CLAUDE_CODE_HOST_AUTH_ENV_VAR")]
    if env.get("CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST") or env.get("CLAUDE_CODE_SDK_HAS_OAUTH_REFRESH"):
        tokens.append("CLAUDE_CODE_OAUTH_TOKEN")
    return {name: value for name, value in env.items() if not (name in tokens or _HOST_LOGIN.fullmatch(name))}
