"""`configure` on a terminal. It only gathers changes; the command writes them."""

from pathlib import Path

from rolemux.config.disk import shortened
from rolemux.config.edit import preview
from rolemux.config.files import Table
from rolemux.config.schema import CONFIG_ROLES, FALLBACK_ROLE, Config, ConfigRole
from rolemux.providers.registry import check_provider
from rolemux.tasks.roles import DEFAULT_REVIEW_ROUNDS
from rolemux.tui.picker_profile import ProfileSteps, title
from rolemux.tui.picker_screen import Heading, MenuItem, PickerScreen

_NEEDED: tuple[ConfigRole, ...] = ("planner", "implementer", "reviewer")
_CHAT: tuple[ConfigRole, ...] = ("reasoner", "executor", "tool_caller")
_LIMIT, _SAVE = "limit", "save"


def pick(file: Path, folder: Path, role: ConfigRole | None, provider: str | None) -> Table | None:
    """The changes to merge into `file`, or None if the person cancelled."""
    picked: Table | Exception | None = picker(file, folder, role, provider).run()
    if isinstance(picked, Exception):
        raise picked
    return picked


def picker(file: Path, folder: Path, role: ConfigRole | None, provider: str | None) -> PickerScreen:
    config = preview(file, {}, folder)
    if provider is not None:
        check_provider(provider, config)
    caption = f"rolemux configure  ·  {shortened(file)}"
    return PickerScreen(caption, lambda screen: _Menu(screen, file, folder, provider).run(role))


class _Menu:
    """The overview of all roles, which gathers changes until the person saves or leaves."""

    def __init__(self, screen: PickerScreen, file: Path, folder: Path, provider: str | None) -> None:
        self._screen, self._file, self._folder, self._provider = screen, file, folder, provider
        self._changes: Table = {}

    async def run(self, only: ConfigRole | None) -> Table | None:
        if only:
            return self._changes if await self._set_role(only) else None
        at = self._next_entry(_NEEDED[0])
        while True:
            hint = "Choose a role to give it a model."
            if self._changes:
                hint = "Nothing is written until you save."
            heading = Heading("All roles", "Overview", hint)
            entry = await self._screen.choose(heading, _entries(self._config()), at, back="leave")
            if entry is None and self._changes:
                entry = await self._leave()
                if entry is None:
                    continue
            if entry == _SAVE:
                return self._changes
            if entry in CONFIG_ROLES:
                is_set = await self._set_role(entry)
            elif entry == _LIMIT:
                is_set = await self._set_limit()
            else:
                return None
            at = self._next_entry(_SAVE) if is_set else entry

    def _config(self) -> Config:
        return preview(self._file, self._changes, self._folder)

    def _next_entry(self, otherwise: str) -> str:
        """The first role that a task needs and that has no model yet, or `otherwise`."""
        config = self._config()
        return next((role for role in _NEEDED if not config.profile(role)), otherwise)

    async def _set_role(self, role: ConfigRole) -> bool:
        config = self._config()
        can_unset = role in FALLBACK_ROLE and config.origins.get(f"profiles.{role}") == self._file
        profile = await ProfileSteps(self._screen, config, role, can_unset=can_unset).run(self._provider)
        if profile is not None:
            self._changes.setdefault("profiles", {})[role] = profile or None
        return profile is not None

    async def _set_limit(self) -> bool:
        current = self._config().values.review_max_rounds
        choices = [
            MenuItem(str(current), f"Current ({current or 'unlimited'})"),
            MenuItem(str(DEFAULT_REVIEW_ROUNDS), f"Default ({DEFAULT_REVIEW_ROUNDS})"),
            MenuItem("10", "10"),
            MenuItem("0", "Unlimited"),
        ]
        about = "After this many reviews without approval, a task stops and waits for you."
        answer = await self._screen.choose(Heading("Reviewers", "Review safety limit", about), choices)
        if answer is not None and int(answer) != current:
            self._changes["review_max_rounds"] = int(answer)
        return answer is not None

    async def _leave(self) -> str | None:
        choices = [MenuItem(_SAVE, "Save and exit"), MenuItem("discard", "Discard my changes")]
        return await self._screen.choose(Heading("All roles", "Leave", "You have unsaved changes."), choices)


def _entries(config: Config) -> list[MenuItem]:
    def entry(role: ConfigRole) -> MenuItem:
        profile = config.profile(role) if role in config.values.profiles else None
        if profile:
            note = " ".join(filter(None, (profile.label, profile.effort, profile.speed)))
        elif role in FALLBACK_ROLE:
            note = f"same as {title(FALLBACK_ROLE[role]).lower()}"
        else:
            note = "not set"
        return MenuItem(role, f"{title(role)} (chat)" if role in _CHAT else title(role), note)

    rounds = config.values.review_max_rounds
    return [
        *(entry(role) for role in CONFIG_ROLES if role not in _CHAT),
        MenuItem(_LIMIT, "Review safety limit", f"{rounds} rounds" if rounds else "unlimited"),
        *map(entry, _CHAT),
        MenuItem(_SAVE, "Save and exit"),
    ]
