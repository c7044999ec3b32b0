"""The steps that choose one role's profile: provider, model, effort and speed."""

import shlex
from concurrent.futures import Future

from rolemux.config.files import Table
from rolemux.config.schema import FALLBACK_ROLE, Config, ConfigRole
from rolemux.config.validation import validated
from rolemux.errors import RoleMuxError
from rolemux.providers import catalog
from rolemux.providers.protocol import Auth, Model
from rolemux.providers.registry import installed_clis, open_provider, provider_names
from rolemux.tasks.roles import Profile
from rolemux.tui.picker_screen import Heading, MenuItem, PickerScreen, in_background

STEPS = ("provider", "model", "effort", "speed")
_UNSET = ""


def title(role: ConfigRole) -> str:
    return role.replace("_", " ").capitalize()


class ProfileSteps:
    """The questions for one role. Going back from a step returns to the one before it."""

    def __init__(self, screen: PickerScreen, config: Config, role: ConfigRole, *, can_unset: bool) -> None:
        self._screen, self._config, self._role, self._can_unset = screen, config, role, can_unset
        self._stored = config.profile(role)
        self._chosen: dict[str, str] = {}
        self._listing = catalog.Listing()
        self._problem = ""

    async def run(self, provider: str | None = None) -> Table | None:
        """The profile's keys, or an empty table for "the same as its fallback"."""
        if provider:
            self._chosen["provider"] = provider
        while name := provider or await self._ask("provider", self._providers()):
            provider = None
            if name == "-":
                return {}
            if await self._signed_in(name) and await self._choose_model(name):
                return {step: self._chosen.get(step) or None for step in STEPS}
        return None

    def _providers(self) -> list[MenuItem]:
        installed, at_hand = installed_clis(), catalog.providers_at_hand(self._config)

        def note(name: str) -> str:
            if catalog.is_api(name, self._config):
                return "model API, set up" if name in at_hand else "model API"
            if name in installed:
                return "agent CLI, installed"
            if name in at_hand:
                return "agent CLI, set up"
            return "agent CLI, not installed"

        names = sorted(provider_names(self._config), key=lambda name: name not in at_hand)
        choices = [MenuItem(name, name, note(name)) for name in names]
        if self._can_unset:
            choices.append(MenuItem("-", f"Same as {title(FALLBACK_ROLE[self._role]).lower()}"))
        return choices

    async def _signed_in(self, name: str) -> bool:
        auth = await self._auth(name)
        if auth and auth.state == "signed_out" and auth.login_command:
            auth = await self._sign_in(name, auth)
        while auth and auth.state != "ready":
            choices = [
                MenuItem("again", "Sign in" if auth.login_command else "Check again"),
                MenuItem("anyway", "Go on anyway", "set it up later"),
            ]
            heading = self._heading("model", "not ready")
            answer = await self._screen.choose(heading, choices, message=auth.remedy)
            if answer != "again":
                return answer == "anyway"
            if auth.login_command:
                auth = await self._sign_in(name, auth)
            else:
                auth = await self._auth(name)
        return auth is not None

    async def _auth(self, name: str) -> Auth | None:
        work = in_background(lambda: open_provider(name, self._config).auth())
        try:
            return await self._screen.wait(self._heading("model", "checking"), f"Checking {name}…", work)
        except RoleMuxError as error:
            self._problem = error.message
            return None

    async def _sign_in(self, name: str, auth: Auth) -> Auth | None:
        message = f"{name} is signed out. Starting `{shlex.join(auth.login_command)}`; Ctrl+C goes back."
        self._screen.hand_over(self._heading("model", "signing in"), message, auth.login_command)
        return await self._auth(name)

    async def _choose_model(self, name: str) -> bool:
        """Asks for the model. The cached list is shown at once, and a fresh one checks the choice."""
        known = catalog.cached(name, self._config)
        fresh = in_background(lambda: catalog.discover(name, self._config))
        if not (known and known.models):
            heading = self._heading("model", "discovering")
            known = await self._screen.wait(heading, f"Asking {name} for its models…", fresh)
            if known is None:
                return False
        self._listing = known
        while True:
            choices = [MenuItem(each.id, each.id, each.label) for each in self._listing.models]
            if not choices and not self._problem:
                self._problem = f"{self._listing.problem or f'{name} lists no models.'} Type a model's name."
            chosen = await self._ask("model", choices, open_ended=True)
            if chosen is None:
                return False
            model = next((each for each in self._listing.models if each.id == chosen), None)
            if not await self._choose_effort_and_speed(model or self._unlisted_model(chosen)):
                continue
            if await self._is_still_offered(model, fresh):
                return True

    def _unlisted_model(self, name: str) -> Model:
        """A model whose name was typed. It is offered every effort that a listed one has."""
        efforts: list[str] = []
        for model in self._listing.models:
            efforts += model.efforts
        return Model(name, efforts=tuple(dict.fromkeys(efforts)))

    async def _choose_effort_and_speed(self, model: Model) -> bool:
        """Asks for each that the model offers. False if the person went back."""
        offers = {"effort": model.efforts, "speed": [each for each in model.speeds if each != "standard"]}
        defaults = {
            "effort": MenuItem(_UNSET, "default", "the model's own"),
            "speed": MenuItem(_UNSET, "standard"),
        }
        steps = [step for step, offered in offers.items() if offered]
        at = 0
        self._chosen |= dict.fromkeys(offers.keys() - steps, _UNSET)
        while 0 <= at < len(steps):
            choices = [defaults[steps[at]], *(MenuItem(each, each) for each in offers[steps[at]])]
            if await self._ask(steps[at], choices) is None:
                at -= 1
            else:
                at += 1
        return at >= 0

    async def _is_still_offered(self, model: Model | None, fresh: Future[catalog.Listing]) -> bool:
        """Whether the fresh list has the choice. A typed name passes, as does any if there is no list."""
        if model is None:
            return True
        heading = self._heading(None, "verifying")
        listing = await self._screen.wait(heading, "Verifying that this is still on offer…", fresh)
        if listing is None:
            return False
        if listing.problem:
            return True
        effort, speed = self._chosen["effort"], self._chosen["speed"]
        for each in listing.models:
            if each.id == model.id and effort in (_UNSET, *each.efforts) and speed in (_UNSET, *each.speeds):
                return True
        self._listing = listing
        self._problem = f"{model.id} is no longer offered like that. This is the list as it is now."
        return False

    async def _ask(self, step: str, choices: list[MenuItem], *, open_ended: bool = False) -> str | None:
        current = self._chosen.get(step, getattr(self._stored, step, None))
        while True:
            message, self._problem = self._problem, ""
            answer = await self._screen.choose(
                self._heading(step), choices, current, message=message, open_ended=open_ended
            )
            if answer is None:
                return None
            try:
                if open_ended:
                    validated({"provider": self._chosen["provider"], step: answer}, Profile, step)
            except RoleMuxError:
                self._problem = f"{answer} cannot be a model's name, which starts with a letter or a digit."
                continue
            self._chosen[step] = answer
            return answer

    def _heading(self, step: str | None, doing: str = "") -> Heading:
        done, where = len(STEPS), "Last step"
        if step:
            done = STEPS.index(step)
            where = f"Step {done + 1} of {len(STEPS)}: {step.title()}"
        if doing:
            where += f" ({doing})"
        earlier = [f"{each.title()}: {self._chosen.get(each) or 'default'}" for each in STEPS[:done]]
        return Heading(title(self._role), where, "  ·  ".join(earlier))
