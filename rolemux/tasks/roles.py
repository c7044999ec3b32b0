"""Who fills a role, and within which limits."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Role = Literal["planner", "plan_reviewer", "implementer", "code_reviewer"]
Judge = Literal["judge"]
ROLES: tuple[Role, ...] = ("planner", "plan_reviewer", "implementer", "code_reviewer")
REVIEWERS: tuple[Role, ...] = ("plan_reviewer", "code_reviewer")
DEFAULT_REVIEW_ROUNDS = 5
DEFAULT_TIMEOUT_SECONDS = 1800

# These reach a provider's command line, and may come from a cloned file or a pulled task.
_WORD, _MODEL = "one word of letters, digits and hyphens", "a model's name, starting with a letter or a digit"
Word = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*\Z", max_length=64, description=_WORD)]
ModelName = Annotated[str, Meta(pattern=r"^[\w@~][^\x00-\x1f\x7f]*\Z", max_length=256, description=_MODEL)]
_LABEL = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}/[\w@~][^\x00-\x1f\x7f]{0,255}\Z"
Label = Annotated[str, Meta(pattern=_LABEL, description='provider/model, such as "claude/opus"')]
Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(ge=1)]
Temperature = Annotated[float, Meta(ge=0, le=2)]


class Profile(Struct, frozen=True, omit_defaults=True):
    provider: Word
    model: ModelName
    effort: Word | None = None
    speed: Word | None = None
    temperature: Temperature | None = None
    max_tokens: Positive | None = None
    fallback: tuple[Label, ...] = ()
    """Who takes over at a usage limit, in this order."""

    @property
    def label(self) -> str:
        return f"{self.provider}/{self.model}"

    @property
    def fallback_profiles(self) -> list["Profile"]:
        profiles = []
        for label in self.fallback:
            provider, model = label.split("/", 1)
            profiles.append(Profile(provider, model))
        return profiles

    @property
    def with_fallbacks(self) -> str:
        return ", then ".join((self.label, *self.fallback))


class Budget(Struct, frozen=True):
    """A role's limits. `max_turns` counts over the task; the others count per invocation. 0 is no limit."""

    max_turns: Count = 400
    max_tool_calls: Count = 200
    timeout_seconds: Count = DEFAULT_TIMEOUT_SECONDS
    max_output_bytes: Count = 32 * 1024 * 1024


class Settings(Struct, frozen=True):
    """The configuration as it was when a task started."""

    profiles: dict[Role, Profile] = {}
    panel: tuple[Profile, ...] = ()
    budgets: dict[Role, Budget] = {}
    review_max_rounds: Count = DEFAULT_REVIEW_ROUNDS
    task_max_tokens: Count = 0
    check_timeout_seconds: Count = DEFAULT_TIMEOUT_SECONDS
    wait_on_limit_seconds: Count = 0
    approve_plan: bool = False
    """The plan reviewer's approval passes the plan's gate."""
    own_commands: tuple[str, ...] = ()
    """With `approve_plan`, those that the person gave. All others run in the sandbox."""

    def budget(self, role: Role) -> Budget:
        return self.budgets.get(role, Budget())


def dashed(role: str) -> str:
    """A role as the command line spells it."""
    return role.replace("_", "-")
