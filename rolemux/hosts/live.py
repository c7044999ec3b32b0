"""`doctor --live`: one tiny real turn, launched as a task's is, in a repository made for the purpose."""

import secrets
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct, structs

from rolemux.config.schema import Config
from rolemux.credentials import redacted
from rolemux.errors import RoleMuxError
from rolemux.gitstore.git import git
from rolemux.hosts.check import Check
from rolemux.process.ticking import ticking
from rolemux.prompts.texts import reply_schema
from rolemux.providers import protocol as events
from rolemux.providers.agent_cli import MOVE_THE_TASK
from rolemux.providers.naming import recorded_name
from rolemux.providers.pxpipe import through_pxpipe
from rolemux.providers.registry import open_provider
from rolemux.sandbox.choosing import choose_sandbox
from rolemux.sandbox.policy import Sandbox
from rolemux.tasks.reply_forms import reply_problem
from rolemux.tasks.roles import ROLES, Profile, Role, dashed
from rolemux.tasks.scope import Scope
from rolemux.text import one_line

_LONGEST_SECONDS, _MOST_REQUESTS = 180, 6
_FILE = "word.txt"
_INSTRUCTIONS = "This is a test of your connection, not a task. Do only what is asked, and be brief."
_ENDINGS = {"planner": 'status "ready" and no units', "implementer": 'status "done"'}


class LiveTurn(Struct):
    model: str
    """The one that answered."""
    tokens: int = 0
    seconds: float = 0
    requests: int = 0
    reply: str | None = None
    failure: events.Failed | None = None
    bad_reply: str = ""
    called_a_tool: bool = False
    tool_worked: bool = False
    last_result: str = ""
    notices: list[str] = []


def live_checks(config: Config, failed: set[str]) -> list[Check]:
    if failed & {"git", "sandbox", "config"}:
        return [Check("live", "failed", "no turn was tried", "Mend the failures above.")]
    turns: list[tuple[str, Role, Profile]] = []
    for role in ROLES:
        if profile := config.profile(role):
            turns.append((dashed(role), role, profile))
    for number, member in enumerate(config.values.panel, 1):
        turns.append((f"panel {number}", "code_reviewer", member))
    fallbacks = {}
    for _, role, profile in turns:
        for fallback in profile.fallback_profiles:
            name = f"fallback {fallback.label}"
            fallbacks[name] = (name, role, fallback)
    turns += fallbacks.values()
    cancel = threading.Event()

    def check(name: str, role: Role, profile: Profile) -> Check:
        if profile.provider in failed:
            return Check(f"live {name}", "failed", "not tried", f"Mend {profile.provider} first.")
        found = _check(f"live {name}", config, role, profile, cancel)
        # A task can run without its fallback.
        if name in fallbacks and found.status == "failed":
            return structs.replace(found, status="warning")
        return found

    with ThreadPoolExecutor(config.values.max_parallel) as pool:
        try:
            running = [pool.submit(check, *turn) for turn in turns]
            return [future.result() for future in running]
        finally:
            cancel.set()


def _check(name: str, config: Config, role: Role, profile: Profile, cancel: threading.Event) -> Check:
    try:
        trial = _try_role(config, role, profile, choose_sandbox(config).sandbox, cancel)
    except RoleMuxError as error:
        return Check(name, "failed", f"{profile.label}: {error.code}", error.message)
    if trial.failure:
        return Check(name, "failed", f"{profile.label}: {trial.failure.code}", _outside_a_task(trial.failure))
    if trial.reply is None:
        limits = f"A trial gets {_LONGEST_SECONDS} seconds and {_MOST_REQUESTS} requests."
        return Check(
            name, "failed", f"{profile.label} gave no reply", f"{limits} Try again, or another model."
        )
    detail = (
        f"{profile.provider}/{trial.model} answered in {trial.seconds:.0f} s, for {trial.tokens:,} tokens"
    )
    if trial.bad_reply:
        remedy = f"{trial.bad_reply} A task asks once more; if that often fails, choose another model."
        return Check(name, "warning", f"{detail}, but not in the role's form", remedy)
    if trial.called_a_tool and not trial.tool_worked:
        remedy = f"Its last tool answered: {one_line(redacted(trial.last_result)) or 'nothing'}"
        return Check(name, "warning", f"{detail}, but could not read a file", remedy)
    caveats = trial.notices
    if not trial.called_a_tool:
        caveats = ["It called no tool, so none was tried.", *caveats]
    return Check(name, "ok", detail, caveat=" ".join(caveats))


def _outside_a_task(failure: events.Failed) -> str:
    """The failure's message with advice that fits `doctor`, where there is no task to amend."""
    return failure.message.replace(MOVE_THE_TASK, "`rolemux configure` sets another model.")


def _try_role(
    config: Config, role: Role, profile: Profile, sandbox: Sandbox | None, cancel: threading.Event
) -> LiveTurn:
    trial, word, began = LiveTurn(profile.model), secrets.token_hex(4), time.monotonic()
    with _turn(role, profile, sandbox, word) as turn:

        def stop_if_due() -> None:
            if (
                cancel.is_set()
                or time.monotonic() - began > _LONGEST_SECONDS
                or trial.requests > _MOST_REQUESTS
            ):
                turn.stop.set()

        with ticking(stop_if_due), closing(_events(config, turn)) as stream:
            for event in stream:
                _take(trial, event, word)
                stop_if_due()
    trial.seconds = time.monotonic() - began
    trial.bad_reply = reply_problem(role, trial.reply)
    return trial


@contextmanager
def _turn(role: Role, profile: Profile, sandbox: Sandbox | None, word: str) -> Iterator[events.Turn]:
    with TemporaryDirectory(prefix="rolemux-live-", ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        root, scratch = folder / "repository", folder / "scratch"
        scratch.mkdir()
        git(folder, "init", "--quiet", "--template=", str(root))
        (root / _FILE).write_text(f"{word}\n")
        step = f"Run `cat {_FILE}` in your shell" if sandbox else f"Read {_FILE}"
        ending = _ENDINGS.get(role, 'verdict "approved" and no findings')
        yield events.Turn(
            profile=profile,
            instructions=_INSTRUCTIONS,
            prompt=f"{step}. Then reply with {ending}, and with that file's word as the summary.",
            root=root,
            scratch=scratch,
            transcripts=folder / "transcripts",
            schema=reply_schema(role),
            write_scope=Scope((_FILE,)) if role == "implementer" else None,
            sandbox=sandbox,
        )


def _events(config: Config, turn: events.Turn) -> events.Events:
    name = turn.profile.provider
    provider = open_provider(name, config)
    if config.values.pxpipe:
        return through_pxpipe(provider, name, config.provider(name), turn)
    return provider.run(turn)


def _take(trial: LiveTurn, event: events.Event, word: str) -> None:
    match event:
        case events.ModelTurn(model) | events.AnsweredBy(model):
            trial.requests += isinstance(event, events.ModelTurn)
            trial.model = recorded_name(model) or trial.model
        case events.ToolCall():
            trial.called_a_tool = True
        case events.ToolResult(text):
            trial.last_result = text
            trial.tool_worked |= word in text
        case events.UsageReport(tokens):
            trial.tokens = tokens.total_tokens
        case events.Notice(_, message):
            trial.notices.append(message)
        case events.Reply(text):
            trial.reply = text
            trial.tool_worked |= word in text
        case events.Failed():
            trial.failure = trial.failure or event
