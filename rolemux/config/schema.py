"""The keys of a configuration file, and the settings in force once the files are overlaid."""

from pathlib import Path
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct, structs

from rolemux.errors import RoleMuxError
from rolemux.tasks.evidence import DEFAULT_SECONDS
from rolemux.tasks.roles import (
    DEFAULT_REVIEW_ROUNDS,
    DEFAULT_TIMEOUT_SECONDS,
    Budget,
    Count,
    Label,
    ModelName,
    Positive,
    Profile,
    Temperature,
    Word,
)

ConfigRole = Literal[
    "planner",
    "implementer",
    "reviewer",
    "plan_reviewer",
    "code_reviewer",
    "reasoner",
    "executor",
    "tool_caller",
]
CONFIG_ROLES: tuple[ConfigRole, ...] = get_args(ConfigRole)
FALLBACK_ROLE: dict[ConfigRole, ConfigRole] = {
    "plan_reviewer": "reviewer",
    "code_reviewer": "reviewer",
    "reasoner": "planner",
    "executor": "implementer",
    "tool_caller": "executor",
}
ChatMode = Literal["think_then_answer", "planner_executor", "manual"]
_URL = r"^https?://([^\s/\[\]]+|\[[0-9A-Fa-f:]+\](:\d+)?)(/\S*)?\Z"
Url = Annotated[str, Meta(pattern=_URL, description='an address such as "https://example.com/v1"')]
Variable = Annotated[str, Meta(pattern=r"^[A-Za-z_]\w*\Z", description="an environment variable's name")]
Remote = Annotated[str, Meta(pattern=r"^\w[\w./-]*\Z", description='the name of a remote, such as "origin"')]
Slug = Annotated[str, Meta(pattern=r"^[\w.-]+/[\w.-]+\Z", description='of the form "owner/name"')]
Text = Annotated[str, Meta(min_length=1)]
PathText = Annotated[str, Meta(pattern=r"^[^\x00]+\Z", description='a path, such as "~/.gradle"')]
_HOST = r"^(\*\.)?[A-Za-z0-9_]([A-Za-z0-9_.-]*[A-Za-z0-9])?(:\d{1,5})?\Z"
Host = Annotated[str, Meta(pattern=_HOST, description='a host\'s name, such as "registry.example.com"')]
_HIGHEST_PORT = 65535


class ProfileTable(Struct, frozen=True):
    """A profile as one file holds it: a project may set only `effort` over the global model."""

    provider: Word | None = None
    model: ModelName | None = None
    effort: Word | None = None
    speed: Word | None = None
    temperature: Temperature | None = None
    max_tokens: Positive | None = None
    fallback: tuple[Label, ...] = ()


class BudgetTable(Struct, frozen=True):
    max_turns: Count | None = None
    max_tool_calls: Count | None = None
    timeout_seconds: Count | None = None
    max_output_bytes: Count | None = None


class ProviderSettings(Struct, frozen=True):
    kind: Literal["acp", "openai"] | None = None
    command: tuple[Text, ...] = ()
    base_url: Url | None = None
    api_key_env: Variable | None = None
    aliases: dict[str, ModelName] = {}
    """The model that is expected to answer, by the name of a deployment or an alias."""
    asks_first: bool = False
    """The person's word that an added agent asks permission before it acts. RoleMux cannot check that."""


class GitHubSettings(Struct, frozen=True):
    remote: Remote = "origin"
    repository: Slug | None = None
    api_url: Url | None = None
    review_bots: tuple[Text, ...] = ()


class ChatSettings(Struct, frozen=True):
    default_mode: ChatMode = "think_then_answer"
    session_memory: bool = True
    session_db_path: Text = "~/.rolemux/sessions.db"
    show_reasoning: bool = False
    stream: bool = True


class ToolSettings(Struct, frozen=True):
    shell: bool = False
    file_system: bool = True
    web_fetch: bool = True
    web_fetch_private: bool = False


class SandboxSettings(Struct, frozen=True):
    mode: Literal["auto", "required", "no_shell", "off", "listed"] = "auto"
    """Never "listed" once it is loaded: that is 0.2.0's name for "no_shell"."""
    checks: bool = True
    network: bool = False
    ports: tuple[Positive, ...] = ()
    hosts: tuple[Host, ...] = ()
    readable: tuple[PathText, ...] = ()
    writable: tuple[PathText, ...] = ()
    hidden: tuple[PathText, ...] = ()
    variables: tuple[Variable, ...] = ()

    def __post_init__(self) -> None:
        if self.mode == "listed":
            structs.force_setattr(self, "mode", "no_shell")
        for port in self.ports:
            if port > _HIGHEST_PORT:
                problem = f"sandbox.ports holds {port}, but no port is above {_HIGHEST_PORT}."
                raise RoleMuxError("BAD_CONFIG", f"{problem} Correct it and run the command again.")


class WorktreeSettings(Struct, frozen=True):
    default: bool = False
    setup: tuple[Text, ...] = ()
    root: Annotated[str, Meta(pattern=r"^[^\x00]+\Z", description="a folder")] = "~/.rolemux/worktrees"


class EvidenceSettings(Struct, frozen=True):
    seconds: Count = DEFAULT_SECONDS
    tests: tuple[Text, ...] = ()


class ConfigFile(Struct, frozen=True):
    review_max_rounds: Count = DEFAULT_REVIEW_ROUNDS
    provider_turn_timeout_seconds: Count = DEFAULT_TIMEOUT_SECONDS
    task_max_tokens: Count = 0
    max_parallel: Positive = 4
    sign: bool = False
    signoff: bool = False
    wait_on_limit_seconds: Count = 0
    notify: Annotated[str, Meta(min_length=0)] = ""
    pxpipe: bool = True
    checks: tuple[Text, ...] = ()
    check_timeout_seconds: Count = DEFAULT_TIMEOUT_SECONDS
    profiles: dict[ConfigRole, ProfileTable] = {}
    budgets: dict[ConfigRole, BudgetTable] = {}
    providers: dict[Word, ProviderSettings] = {}
    panel: tuple[Profile, ...] = ()
    github: GitHubSettings = GitHubSettings()
    chat: ChatSettings = ChatSettings()
    tools: ToolSettings = ToolSettings()
    worktree: WorktreeSettings = WorktreeSettings()
    sandbox: SandboxSettings = SandboxSettings()
    evidence: EvidenceSettings = EvidenceSettings()


class Config(Struct, frozen=True):
    values: ConfigFile = ConfigFile()
    """Holds no untrusted value. Call `require` before acting on a key that needs trust."""
    origins: dict[str, Path] = {}
    """The file that last set each of `profiles.ROLE` and `panel`."""
    project_file: Path | None = None
    """The file, if any, that lies in the repository and so is somebody else's input."""
    untrusted: frozenset[str] = frozenset()
    """Dotted keys that `project_file` sets and that nobody has trusted."""

    def require(self, *keys: str) -> None:
        if withheld := sorted(self.untrusted.intersection(keys)):
            raise RoleMuxError(
                "UNTRUSTED",
                f"{self.project_file} sets {', '.join(withheld)}, which takes effect only once a person has "
                "trusted it. Run `rolemux trust` to see the values and confirm them.",
            )

    def require_role(self, role: ConfigRole) -> None:
        """Requires trust for whatever the repository says of the model and the budget that `role` gets."""
        roles = _with_fallbacks(role)
        self.require("provider_turn_timeout_seconds", *(f"budgets.{each}" for each in roles))
        for each in roles:
            self.require(f"profiles.{each}")
            if each in self.values.profiles:
                return

    @property
    def provider_names(self) -> list[str]:
        withheld = [key.removeprefix("providers.") for key in self.untrusted if key.startswith("providers.")]
        return [*self.values.providers, *sorted(withheld)]

    def provider(self, name: str) -> ProviderSettings:
        self.require(f"providers.{name}")
        return self.values.providers.get(name, ProviderSettings())

    def configured_role(self, role: ConfigRole) -> ConfigRole | None:
        """`role`, or the first of its fallbacks that has a profile."""
        return next((each for each in _with_fallbacks(role) if each in self.values.profiles), None)

    def profile(self, role: ConfigRole) -> Profile | None:
        found = self.configured_role(role)
        return Profile(**structs.asdict(self.values.profiles[found])) if found else None

    def budget(self, role: ConfigRole) -> Budget:
        limits = {"timeout_seconds": self.values.provider_turn_timeout_seconds}
        for each in reversed(_with_fallbacks(role)):
            table = structs.asdict(self.values.budgets.get(each, BudgetTable()))
            limits |= {key: value for key, value in table.items() if value is not None}
        return Budget(**limits)


def _with_fallbacks(role: ConfigRole) -> list[ConfigRole]:
    return [role, *_with_fallbacks(FALLBACK_ROLE[role])] if role in FALLBACK_ROLE else [role]
