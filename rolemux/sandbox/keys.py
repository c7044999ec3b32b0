"""Where keys lie: the files, sockets and variables that no command may see."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from rolemux.sandbox.policy import Policy, real

_IN_HOME = """
    .rolemux .claude .claude.json .claude.json.backup .codex .copilot .gemini .cursor .ollama/id_ed25519
    .ssh .gnupg .password-store .1password .vault-token .netrc .authinfo .git-credentials .pgpass .my.cnf
    .aws .azure .kube .docker .oci .boto .s3cfg .databrickscfg .terraformrc .terraform.d/credentials.tfrc.json
    .npmrc .pypirc .cargo/credentials .cargo/credentials.toml .gem/credentials .composer/auth.json .env
    .cache/huggingface/token .cache/huggingface/stored_tokens .mozilla .thunderbird .pki
    .bashrc .bash_profile .profile .zshrc .zshenv .zprofile .bash_history .zsh_history .python_history
    Library/Keychains Library/Cookies
""".split()  # noqa: SIM905
_IN_CONFIG = """
    gh hub glab-cli git/credentials github-copilot opencode claude anthropic gcloud doctl op rclone sops
    containers/auth.json pypoetry/auth.toml io.datasette.llm fish environment.d google-chrome chromium Code
""".split()  # noqa: SIM905
_IN_DATA = ("opencode/auth.json", "opencode/mcp-auth.json", "keyrings", "kwalletd", "uv/credentials", "fish")
_IN_APPLICATION_SUPPORT = ("Google", "Firefox", "Claude", "Code")
_OF_THE_SYSTEM = ("/etc/shadow", "/etc/ssh", "/etc/ssl/private", "/var/run/docker.sock")
_NAMING_A_FILE = """
    CLAUDE_CONFIG_DIR CODEX_HOME COPILOT_HOME GH_CONFIG_DIR ROLEMUX_CONFIG GNUPGHOME SSH_AUTH_SOCK KUBECONFIG
    AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE AZURE_CONFIG_DIR CLOUDSDK_CONFIG DOCKER_CONFIG
    GOOGLE_APPLICATION_CREDENTIALS NETRC NPM_CONFIG_USERCONFIG
""".split()  # noqa: SIM905
_SECRET_NAME = re.compile(
    r"(^|_)(KEYS?|TOKENS?|PAT|PASS|AUTH|COOKIE|DSN|HEADERS|WEBHOOK)($|_)|^OP_SESSION|^OPENCODE_CONFIG_CONTENT"
    r"|APIKEY|TOKEN$|SECRET|PASSW|PASSPHRASE|CREDENTIAL|AUTHREFRESH",
    re.IGNORECASE,
)
# A password or a token in an address, or a header that carries one.
_SECRET_TEXT = re.compile(
    r"(?<=://)(?:[^/\s@]+:[^/\s@]+|[^/\s@]{20,})@|authorization: *[^\n\"]+", re.IGNORECASE
)


def key_paths(policy: Policy) -> list[Path]:
    """Whether they exist or not."""
    home = real(Path.home())
    config = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
    data = Path(os.environ.get("XDG_DATA_HOME") or home / ".local/share")
    paths = [
        *(home / name for name in _IN_HOME),
        *(config / name for name in _IN_CONFIG),
        *(data / name for name in _IN_DATA),
        *(home / "Library/Application Support" / name for name in _IN_APPLICATION_SUPPORT),
        *map(Path, _OF_THE_SYSTEM),
        *(Path(os.environ[name]) for name in _NAMING_A_FILE if os.path.isabs(os.environ.get(name, ""))),
    ]
    if gemini := os.environ.get("GEMINI_CLI_HOME"):
        paths.append(Path(gemini, ".gemini"))
    resolved = (real(path) if os.path.lexists(path) else path for path in paths)
    # A home folder that is itself the repository keeps its dotfiles hidden; nothing may hide all of a root.
    return [path for path in resolved if path != Path(policy.root) and not path.is_char_device()]


def needs_cover(path: Path) -> bool:
    """Whether a command could find a key at one of the `key_paths`. Each cover slows every command."""
    if not os.path.exists(path) or (str(path) in _OF_THE_SYSTEM and _is_keyless(path)):
        return False
    # A folder that cannot be listed may still be entered, and an owner could change any mode.
    may_enter = path.is_dir() and os.access(path, os.X_OK)
    return may_enter or os.access(path, os.R_OK) or path.stat().st_uid == os.getuid()


def _is_keyless(path: Path) -> bool:
    """Like the system's folders on a machine that serves nothing."""
    with suppress(OSError):
        return all(map(_is_keyless, path.iterdir())) if path.is_dir() else path.name == "ssh_config"
    return False


def sockets() -> list[Path]:
    """A read-only mount does not stop a connection to a server that listens in the file system."""
    with suppress(OSError):
        rows = (
            line.split(maxsplit=7) for line in os.fsdecode(Path("/proc/net/unix").read_bytes()).splitlines()
        )
        return [real(path) for path in {row[-1] for row in rows} if path.startswith("/")]
    return []


def without_keys(env: Mapping[str, str], policy: Policy) -> dict[str, str]:
    kept = {}
    for name, value in env.items():
        if name.startswith("GIT_CONFIG_"):  # git refuses to run if one of these is missing.
            kept[name] = without_secrets(value)
        elif not (_is_key(name, policy) or _SECRET_TEXT.search(value)):
            kept[name] = value
    return kept


def without_secrets(text: str) -> str:
    return _SECRET_TEXT.sub("", text)


def _is_key(name: str, policy: Policy) -> bool:
    if name in policy.sandbox.key_variables or name in _NAMING_A_FILE or _SECRET_NAME.search(name):
        return True
    return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in policy.forbidden.variables)
