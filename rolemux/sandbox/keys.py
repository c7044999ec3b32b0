"""How a key is known where no allow-list keeps it out: in a project, a variable or a granted folder."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import translate
from pathlib import Path

from rolemux.credentials import without_known_keys
from rolemux.key_forms import is_placeholder
from rolemux.sandbox.policy import entries_of, real

PACKAGE_CREDENTIALS = """
    .netrc .npmrc .yarnrc .yarnrc.yml .bunfig.toml .config/pnpm/rc .config/pnpm/auth.ini .cargo/credentials
    .cargo/credentials.toml .cargo/config.toml .pip/pip.conf .config/pip/pip.conf .config/uv/uv.toml
    .local/share/uv/credentials .config/pypoetry/auth.toml .condarc .m2/settings.xml .m2/settings-security.xml
    .gradle/gradle.properties .gradle/init.gradle .gradle/init.d .gem/credentials .gemrc .bundle/config
    .composer/auth.json .config/composer/auth.json .nuget/NuGet/NuGet.Config .hex/hex.config
""".split()  # noqa: SIM905
"""The files in HOME with which package managers log in to registries."""
_LOGINS = """
    .ssh .gnupg .aws .azure .kube .docker .password-store .git-credentials .pypirc .pgpass .vault-token
    .claude .claude.json .codex .copilot .gemini .config/gh .config/gcloud .config/git/credentials
    .config/github-copilot .local/share/opencode .local/share/keyrings Library/Keychains
""".split()  # noqa: SIM905
_OF_THE_SYSTEM = ("/etc/shadow", "/etc/ssh", "/etc/ssl/private", "/var/run/docker.sock")
_NAMING_A_LOGIN = """
    CLAUDE_CONFIG_DIR CODEX_HOME COPILOT_HOME GH_CONFIG_DIR ROLEMUX_CONFIG GNUPGHOME SSH_AUTH_SOCK KUBECONFIG
    AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE AZURE_CONFIG_DIR CLOUDSDK_CONFIG DOCKER_CONFIG
    GOOGLE_APPLICATION_CREDENTIALS NETRC NPM_CONFIG_USERCONFIG npm_config_userconfig PIP_CONFIG_FILE
    UV_CONFIG_FILE GIT_CONFIG_GLOBAL
""".split()  # noqa: SIM905
_SECRET_NAME = re.compile(
    r"(^|[_.-])(KEYS?|TOKENS?|PAT|PASS|PW|AUTH|COOKIE|DSN|HEADERS?|WEBHOOK|JWT|BEARER|CREDS|SALT)($|[_.-])"
    r"|.PWD$|KEY$|TOKEN$|SECRET|PASSW|PASSPHRASE|CREDENTIAL|AUTHREFRESH|CONNECTION_?STRING|(^|_)SESSION$"
    # These hold a whole environment or configuration, or Bundler's login for a host.
    r"|^OP_SESSION|^OPENCODE_CONFIG_CONTENT|^DIRENV_DIFF|^_*MISE_DIFF|^BUNDLE_\w+__(COM|ORG|NET|IO|DEV)$",
    re.IGNORECASE,
)
# A password or a token in an address, a header that carries one, or an option that gives one.
_SECRET_TEXT = re.compile(
    r"(?<=://)(?:[^/\s@]*:[^/\s@]+|[^/\s@]{20,})@|(?:authorization|private-token): *[^\n\"]+"
    r"|(?:password|passwd|secret|token|api_?key)=[^\s\"&;]+",
    re.IGNORECASE,
)
_SECRET_FILES = """
    .env .env.* .env-* *.env .envrc .envrc.* .dev.vars *.pem *.key *.p8 *.p12 *.pfx *.jks *.keystore *.kdbx
    id_rsa* id_dsa* id_ecdsa* id_ed25519* .npmrc .pypirc .netrc .pgpass .git-credentials .ssh .aws .gnupg
    .kube kubeconfig *.tfvars *.tfstate *.tfstate.* auth.json local_settings.py local.settings.json
    settings.local.json *mise.local.toml service*account*.json .vault*pass*
""".split()  # noqa: SIM905
_SECRET_FILE = re.compile("|".join(map(translate, _SECRET_FILES)), re.IGNORECASE)
_DATA_NAMED_AS_SECRET = re.compile(
    r"(.*[._-])?(secrets?|credentials?|token|passwords?)([_-][^.]*)?"
    r"(\.local)?(\.(json|ya?ml|toml|ini|txt|conf|cfg|properties))?",
    re.IGNORECASE,
)
_SETTINGS_FILES = (".yml", ".yaml", ".json", ".toml", ".ini", ".cfg", ".cnf", ".conf", ".properties")
# The value has a digit, unlike a label, and is no path or template.
_PASSWORD_SETTING = re.compile(
    r"""(?:password|passwd|secret|secret_?key|api_?key|(?:\b|auth_?|access_?|api_?)token)"""
    r"""["']?[ \t]*+[:=][ \t]*+["']?(?![/~<^]|[\d.]++\W)(?=[^\s"',\d]*+\d)([^\s"',]{8,}+)""",
    re.IGNORECASE,
)
_EXAMPLES = (".example", ".sample", ".template", ".dist", ".pub")
_MOST_ENTRIES, _MOST_FILES_READ, _LARGEST_FILE_READ = 3000, 100, 32 * 1024


def login_paths() -> list[Path]:
    """The logins that may lie outside HOME, or in a part of it that the person has opened."""
    paths = [Path.home() / name for name in (*_LOGINS, *PACKAGE_CREDENTIALS)]
    paths += [Path(path) for path in _OF_THE_SYSTEM if not _is_keyless(Path(path))]
    paths += [Path(os.environ[name]) for name in _NAMING_A_LOGIN if os.path.isabs(os.environ.get(name, ""))]
    if gemini := os.environ.get("GEMINI_CLI_HOME"):
        paths.append(Path(gemini, ".gemini"))
    return [real(path) for path in paths if is_in_reach(path)]


def is_in_reach(path: Path) -> bool:
    """Whether the user could read a key at `path`. Hiding what they cannot would only slow each command."""
    if not os.path.exists(path) or path.is_char_device():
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
    """The sockets in the file system on which a server listens. A read-only mount does not close them."""
    with suppress(OSError):
        rows = (
            line.split(maxsplit=7) for line in os.fsdecode(Path("/proc/net/unix").read_bytes()).splitlines()
        )
        return [real(path) for path in {row[-1] for row in rows} if path.startswith("/")]
    return []


def is_secret_name(name: str) -> bool:
    """Whether a variable or a setting of this name holds a credential."""
    return name in _NAMING_A_LOGIN or _SECRET_NAME.search(name) is not None


def holds_secret(text: str) -> bool:
    return without_secrets(text) != text


def without_secrets(text: str) -> str:
    return without_known_keys(_SECRET_TEXT.sub("", text))


def is_secret_file_name(name: str) -> bool:
    if name.lower().endswith(_EXAMPLES):
        return False
    return bool(_SECRET_FILE.match(name) or _DATA_NAMED_AS_SECRET.fullmatch(name))


def secret_files(starts: Iterable[Path], skipped: set[Path]) -> list[Path]:
    """The secrets at or below `starts`, which git does not track, the shallowest first.

    A secret has a telling name, holds a key or a password, or is a second name of some other file.
    """
    found, unread = [], _MOST_FILES_READ
    for path in _walk(starts, skipped):
        with suppress(OSError):
            if is_secret_file_name(path.name):
                found.append(path)
            elif path.is_file() and not path.is_symlink():
                about = path.stat()
                is_read = unread > 0 and about.st_size <= _LARGEST_FILE_READ
                unread -= is_read
                if about.st_nlink > 1 or (is_read and _holds_key_or_password(path)):
                    found.append(path)
    return found


def _holds_key_or_password(file: Path) -> bool:
    text = os.fsdecode(file.read_bytes())
    passwords = _PASSWORD_SETTING.findall(text) if file.suffix in _SETTINGS_FILES else []
    return without_known_keys(text) != text or not all(map(is_placeholder, passwords))


def _walk(starts: Iterable[Path], skipped: set[Path]) -> Iterator[Path]:
    pending = deque(starts)
    room = _MOST_ENTRIES
    while pending:
        path = pending.popleft()
        if path in skipped or path.name in (".git", "node_modules", "site-packages"):
            continue
        yield path
        if room > 0 and not is_secret_file_name(path.name) and not path.is_symlink():
            entries = entries_of(path)[:_MOST_ENTRIES]
            room -= len(entries)
            pending += (Path(entry.path) for entry in entries)
