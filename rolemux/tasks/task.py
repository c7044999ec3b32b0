"""A task as it is stored. docs/state-format.md describes the files that hold it."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, structs

from rolemux.tasks.digests import digest, plan_terms, profile_terms, unit_terms
from rolemux.tasks.evidence import Evidence
from rolemux.tasks.ids import SessionId, TaskId, UnitId
from rolemux.tasks.inputs import Inputs
from rolemux.tasks.needs import Needs
from rolemux.tasks.plan import Plan, Unit
from rolemux.tasks.pull_request import Following, PullRequest, WebUrl
from rolemux.tasks.roles import Count, ModelName, Profile, Role, Settings, Word
from rolemux.tasks.usage import Tokens, Usage, total

PERSON = "person"
QUESTION = "question"
COMMENTER = "commenter"
"""The reviewer of a finding that was a comment on the pull request. It has none of a person's authority."""

Phase = Literal[
    "planning",
    "plan_review",
    "plan_approval",
    "working",
    "implementing",
    "code_review",
    "code_approval",
    "approved",
    "raced",
    "completed",
    "abandoned",
]
AUTHORING: tuple[Phase, ...] = ("planning", "implementing")
REVIEWING: tuple[Phase, ...] = ("plan_review", "code_review")
FINAL: tuple[Phase, ...] = ("approved", "raced", "completed", "abandoned")
Severity = Literal["blocker", "major", "minor"]
ReproResult = Literal["fails", "passes"]
Judgement = Literal["approved", "changes_requested"]
PlanReader = Literal["none", "approved_by_person", "not_read_by_person"]
Decision = Literal["approve", "request_changes", "discuss"]
# How much of a file's change is not the task's own work.
Share = Literal["all", "part"]
Limit = Literal["max_turns", "max_tool_calls", "timeout_seconds", "max_output_bytes", "task_max_tokens"]

ObjectId = Annotated[str, Meta(pattern=r"^[0-9a-f]{40}\Z")]
# One of the four roles, a member of the panel, or a race's judge. Each has a session of its own.
# `candidate` only labels what a race's losers spent, and `question` what side questions did.
RoleName = Annotated[
    str,
    Meta(
        pattern=r"^(planner|plan_reviewer|implementer|code_reviewer|judge|candidate|question|panel_[1-9]\d*)\Z"
    ),
]


class Snapshot(Struct, frozen=True):
    """Two git trees that hold the changed files only: as they were at the baseline, and as they are."""

    before: ObjectId
    after: ObjectId


class Session(Struct, frozen=True, omit_defaults=True):
    id: SessionId
    provider: str
    model: str
    established: bool = False
    """The provider has saved it, so losing it is news."""
    briefed: bool = False
    """It has answered this task's packet."""
    compacted: bool = False
    """Its provider has summarised it since it was last sent the packet."""
    guidance_sent: Count = 0
    heard: tuple[Word, ...] = ()
    """The marks of later guidance that it was given within a turn, and has not answered yet."""
    cut_short: bool = False
    """RoleMux has not accepted the result of its last turn."""
    spent: Tokens = Tokens()
    """The last running total that the provider reported."""
    answered_by: ModelName | None = None
    """The model that last answered, where `model` is only an alias of it."""


class Spending(Struct, frozen=True):
    role: RoleName
    provider: str
    model: str
    usage: Usage


class Handover(Struct, frozen=True):
    """A fallback took over a role. `old` and `new` are provider/model."""

    role: RoleName
    old: str
    new: str
    at: str


class Guidance(Struct, frozen=True, omit_defaults=True):
    """Something said after the task began, which every role has to hear."""

    kind: Literal["answer", "feedback", "note"]
    text: str
    question: str = ""
    scope: tuple[str, ...] = ()
    """The entries that joined the scope with it."""


class Due(Struct, frozen=True, omit_defaults=True):
    """Why the planner or implementer is due."""

    kind: Literal["start", "findings", "check", "feedback"]
    subject: str = ""
    """The work as it was when the rework was asked for."""
    delivered: bool = False


class Remark(Struct, frozen=True, omit_defaults=True):
    severity: Severity
    message: str
    path: str | None = None
    line: int | None = None
    repro: str = ""
    """A shell command that fails for as long as the fault is there."""
    repro_result: ReproResult | None = None
    """Of its latest run. None if it could not be run."""

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.path and self.line else self.path or ""


class Finding(Remark, frozen=True, omit_defaults=True, kw_only=True):
    id: Word
    reviewer: str
    model: str = ""
    resolved: bool = False
    dispute: str = ""
    unit: str = ""

    @property
    def blocks(self) -> bool:
        return not self.resolved and self.severity != "minor"


class Review(Struct, frozen=True):
    """One reviewer's valid reply. It becomes a verdict once the round is complete and the work unchanged."""

    verdict: Judgement
    summary: str
    resolved: tuple[str, ...] = ()
    findings: tuple[Remark, ...] = ()
    reconsidered: bool = False
    """It is the reviewer's second reply, given after a repro had shown nothing."""


class Verdict(Struct, frozen=True):
    round: int
    reviewer: RoleName
    provider: str
    model: str
    verdict: Judgement
    summary: str
    subject: str
    at: str
    raised: tuple[str, ...] = ()
    resolved: tuple[str, ...] = ()
    written_by: str = ""


DecidedVia = Literal["terminal", "form", "program"]
"""Where a person decided: on a terminal, in a host's form, or in words that a program passed on."""


class Gate(Struct, frozen=True, omit_defaults=True):
    id: Word
    kind: Literal["plan", "code"]
    subject: str
    opened_at: str
    state: Literal["open", "void", "approve", "request_changes"]
    feedback: str = ""
    discussion: tuple[str, ...] = ()
    decided_at: str = ""
    decided_by: str = ""
    unread: bool = False
    """The plan's reviewer passed it, and no person."""
    decided_via: DecidedVia | None = None


class Race(Struct, frozen=True, omit_defaults=True):
    labels: tuple[UnitId, ...]
    winner: str = ""
    chosen_by: Literal["checks", "judge", "person"] | None = None
    judges_choice: str = ""
    reasons: str = ""
    taken_over: bool = False
    """The winner's change has become the task's."""
    entrants: tuple[Profile, ...] = ()
    """The profile for each label, until every candidate has been recorded."""


class CheckRun(Struct, frozen=True, omit_defaults=True):
    command: str
    exit_code: int
    seconds: float
    timed_out: bool = False
    confined: bool = False
    head: ObjectId | None = None
    """The commit beneath the files that it ran on."""
    tree: ObjectId | None = None
    """All the files that it ran on. A pass holds for that tree and no other."""
    clean: bool = False
    """No output of an earlier build lay beside those files."""

    @property
    def passed(self) -> bool:
        return self.exit_code == 0 and not self.timed_out

    @property
    def started(self) -> bool:
        """The shell has these two codes for a program that it cannot find or may not run."""
        return self.exit_code not in (126, 127)


class _State(Struct, frozen=True, omit_defaults=True, tag_field="is"):
    pass


class Idle(_State, frozen=True, tag="idle"):
    unfinished: bool = False
    """The latest operation stopped before its end, so `retry` has something to do."""


class Running(_State, frozen=True, tag="running"):
    """If nobody holds the task's lock, it was interrupted."""

    since: str
    open_turns: tuple[RoleName, ...] = ()
    asleep: dict[RoleName, str] = {}
    """When each role that waits for its provider will ask again."""


class Asking(_State, frozen=True, tag="asking"):
    question: str
    needs: Needs | None = None


class AtGate(_State, frozen=True, tag="at_gate"):
    """The last of the task's gates is open."""


class Halt(_State, frozen=True, tag="halted"):
    """Why the task cannot simply take its next step."""

    status: Literal["failed", "review_needed", "budget_exhausted", "no_progress", "exhausted"]
    code: Word
    message: str
    retry_at: str | None = None
    role: RoleName | None = None
    limit: Limit | None = None
    paths: tuple[str, ...] = ()


State = Idle | Running | Asking | AtGate | Halt


class _Kind(Struct, frozen=True, omit_defaults=True, tag_field="is"):
    @property
    def name(self) -> str:
        """The kind as it is stored and printed."""
        return str(self.__struct_config__.tag)


class QuickKind(_Kind, frozen=True, tag="quick"):
    """A task with no plan: one implementer, or a race of several, and a review."""

    race: Race | None = None
    follows: TaskId | None = None
    """The completed task that this one carries on from."""
    carried_models: dict[str, list[str]] = {}
    carried_plan: PlanReader = "none"
    """How the change that it took over came about. The task that made it may be pruned, or not pushed."""


class PlanKind(_Kind, frozen=True, tag="plan"):
    """A task that writes a plan. Its units and its integration change the files."""

    plan: Plan | None = None
    """None until the first draft."""
    former_units: tuple[UnitId, ...] = ()
    """Units of earlier drafts of the plan; an abandoned one still has a task."""
    reviewed_units: dict[str, str] = {}
    """A digest of each unit as it was last reviewed."""


class UnitKind(_Kind, frozen=True, tag="unit"):
    """One unit of an approved plan."""

    unit: Unit
    final_checks: tuple[str, ...] = ()
    """The checks of its plan's integration, which its implementer may run too."""


class IntegrationKind(_Kind, frozen=True, tag="integration"):
    """The changes of all a plan's units, reviewed and approved as one."""

    plan: Plan
    unit_findings: tuple[Finding, ...] = ()
    """The findings of its units' reviews."""


class ReviewKind(_Kind, frozen=True, tag="review"):
    """A review of a change that no task made."""

    may_fix: bool = True
    """False without `--fix`."""
    has_gate: bool = True
    """False for a review that only gives a verdict."""
    base: str | None = None
    """What it was asked to compare with, as it was typed."""


class CandidateKind(_Kind, frozen=True, tag="candidate"):
    """One implementer's attempt in a race."""


Kind = QuickKind | PlanKind | UnitKind | IntegrationKind | ReviewKind | CandidateKind


class Work(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What is known about a task's files."""

    base_commit: ObjectId | None = None
    """The commit that the task's worktree is on."""
    stacked_on: TaskId | None = None
    """The task on whose change this one builds, and after which it lands."""
    conflicts: dict[str, Count] = {}
    """Each path that a rebase left in conflict, and how many of its own lines look like conflict markers."""
    baseline_fixed: bool = False
    """The baseline has been taken."""
    snapshot: Snapshot | None = None
    changed_files: tuple[str, ...] = ()
    generated: dict[str, str] = {}
    """The blob that a `generate` command wrote, for each path that nobody else has changed."""
    out_of_scope: tuple[str, ...] = ()
    unseen: tuple[str, ...] = ()
    """Paths that a provider reported writing and that no snapshot can see."""
    already_modified: tuple[str, ...] = ()
    """Changed paths that hold the person's earlier work too. Only a migrated task has any."""
    edited_between_turns: dict[str, Share] = {}
    """Paths that something other than the implementer or a generator has changed."""


class Checks(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """The commands that run before each review, and how they last ended."""

    commands: tuple[str, ...] = ()
    generators: tuple[str, ...] = ()
    run_now: tuple[str, ...] = ()
    """Installs that a person has granted, which run once before the implementer's next turn."""
    dropped: tuple[str, ...] = ()
    """The checks that a person took away."""
    runs: tuple[CheckRun, ...] = ()
    failures: Count = 0
    """How many times in a row they have failed."""
    failed_to_start: str = ""
    """The command whose last run could not even begin."""
    hook_fails_anyway: bool = False
    """The person's pre-commit hook fails, and does so without the change too."""
    evidence: Evidence | None = None
    evidence_subject: str = ""
    """The change that `evidence` is about."""


class Story(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What the task's own author has said of its work. tasks/story.py tells of the whole change."""

    summary: str = ""
    """About the author's last turn."""
    title: str = ""
    description: str = ""
    caveats: tuple[str, ...] = ()
    caveats_outdated: bool = False
    """A grant has come since the caveats, so the implementer must give them anew."""
    reworked: bool = False
    """The author has answered findings, a failed check or feedback."""
    written_by: str = ""
    """The provider/model that last finished the work, which `amend` does not change. Empty for a person."""


class ReviewRecord(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """The rounds of a task's review so far."""

    rounds: Count = 0
    snapshot: Snapshot | None = None
    """The change that the last round saw."""
    story_digest: str = ""
    """A digest of the story that the last round saw."""
    pending: dict[RoleName, Review] = {}
    """The replies of a round that is not complete."""
    findings: tuple[Finding, ...] = ()
    verdicts: tuple[Verdict, ...] = ()
    unshown: tuple[str, ...] = ()
    """Changed paths whose diff was not in a reviewer's prompt."""
    person_only: tuple[str, ...] = ()
    """The paths, or a plan's units, whose last edit a person took to the gate with no review."""


class Agents(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """The sessions of the models that fill a task's roles, and what they have used."""

    sessions: dict[RoleName, Session] = {}
    spending: tuple[Spending, ...] = ()
    handovers: tuple[Handover, ...] = ()
    refusals: Count = 0
    """How many of their commands, writes and reads RoleMux did not allow."""


class Task(Struct, frozen=True, omit_defaults=True, kw_only=True):
    id: TaskId
    kind: Kind
    phase: Phase
    text: str
    created_at: str
    home: Word
    """A random mark of the checkout where the task lives."""
    settings: Settings
    inputs: Inputs = Inputs()
    scope: tuple[str, ...] = ()
    guidance: tuple[Guidance, ...] = ()
    notes: tuple[str, ...] = ()
    """What a person has said, and the author has not had yet. Only this is written without the claim."""

    command: str = ""
    """The command of the latest operation."""
    driven: bool = False
    """`run` took the latest step, so it is the way on too."""
    state: State = Idle()
    due: Due | None = None

    work: Work = Work()
    checks: Checks = Checks()
    story: Story = Story()
    review: ReviewRecord = ReviewRecord()
    agents: Agents = Agents()
    gates: tuple[Gate, ...] = ()
    pull_request: PullRequest | None = None
    """The one that shows a gate."""
    delivered_as: WebUrl | None = None
    """The pull request that `pr` opened or updated."""
    following: Following | None = None

    @property
    def is_plan(self) -> bool:
        return isinstance(self.kind, PlanKind)

    @property
    def is_review(self) -> bool:
        return isinstance(self.kind, ReviewKind)

    @property
    def plan(self) -> Plan | None:
        """The plan that this task writes or integrates."""
        return self.kind.plan if isinstance(self.kind, PlanKind | IntegrationKind) else None

    @property
    def unit(self) -> Unit | None:
        return self.kind.unit if isinstance(self.kind, UnitKind) else None

    @property
    def race(self) -> Race | None:
        return self.kind.race if isinstance(self.kind, QuickKind) else None

    @property
    def follows(self) -> str | None:
        return self.kind.follows if isinstance(self.kind, QuickKind) else None

    @property
    def may_fix(self) -> bool:
        """Whether its author may change files, which only a review without `--fix` forbids."""
        return not isinstance(self.kind, ReviewKind) or self.kind.may_fix

    @property
    def only_gives_a_verdict(self) -> bool:
        """Whether it is a review that ends with no gate."""
        return isinstance(self.kind, ReviewKind) and not self.kind.has_gate

    @property
    def is_racing(self) -> bool:
        return self.race is not None and not self.race.taken_over

    @property
    def author(self) -> Role:
        return "planner" if self.is_plan else "implementer"

    @property
    def reviewer(self) -> Role:
        return "plan_reviewer" if self.is_plan else "code_reviewer"

    @property
    def author_phase(self) -> Phase:
        return "planning" if self.is_plan else "implementing"

    @property
    def review_phase(self) -> Phase:
        return "plan_review" if self.is_plan else "code_review"

    @property
    def reviewers(self) -> list[str]:
        panel = () if self.is_plan else self.settings.panel
        return [self.reviewer, *(f"panel_{number}" for number, _ in enumerate(panel, 1))]

    @property
    def subject(self) -> str:
        """Names the exact plan or change that a verdict or a gate is about."""
        if self.is_plan:
            return digest(plan_terms(self.plan))
        return digest(
            self.work.snapshot and {"before": self.work.snapshot.before, "after": self.work.snapshot.after}
        )

    @property
    def open_gate(self) -> Gate | None:
        return self.gates[-1] if isinstance(self.state, AtGate) else None

    @property
    def halt(self) -> Halt | None:
        return self.state if isinstance(self.state, Halt) else None

    @property
    def question(self) -> str:
        return self.state.question if isinstance(self.state, Asking) else ""

    @property
    def needs(self) -> Needs | None:
        return self.state.needs if isinstance(self.state, Asking) else None

    @property
    def is_running(self) -> bool:
        return isinstance(self.state, Running)

    @property
    def open_turns(self) -> tuple[str, ...]:
        return self.state.open_turns if isinstance(self.state, Running) else ()

    @property
    def is_unfinished(self) -> bool:
        return isinstance(self.state, Running | Halt) or self.state == Idle(unfinished=True)

    @property
    def open_findings(self) -> list[Finding]:
        return [finding for finding in self.review.findings if not finding.resolved]

    @property
    def unit_findings(self) -> tuple[Finding, ...]:
        return self.kind.unit_findings if isinstance(self.kind, IntegrationKind) else ()

    @property
    def all_findings(self) -> list[Finding]:
        """For an integration, those of its units too. The open ones come first."""
        return sorted((*self.review.findings, *self.unit_findings), key=lambda finding: finding.resolved)

    @property
    def has_rounds_left(self) -> bool:
        return not self.settings.review_max_rounds or self.review.rounds < self.settings.review_max_rounds

    @property
    def commands(self) -> tuple[str, ...]:
        return (*self.checks.generators, *self.checks.commands)

    @property
    def allowed_commands(self) -> tuple[str, ...]:
        """What its implementer may run: for a unit, the checks of its plan's integration too."""
        later = self.kind.final_checks if isinstance(self.kind, UnitKind) else ()
        return (*self.commands, *later)

    @property
    def all_checks(self) -> tuple[str, ...]:
        """For a plan, those of its planner too."""
        planned = self.plan.checks if self.is_plan and self.plan else ()
        kept = (each for each in planned if each not in self.checks.dropped)
        return tuple(dict.fromkeys((*kept, *self.checks.commands)))

    @property
    def evidence(self) -> Evidence | None:
        """What trying the tests has shown, if that was on the change as it is now."""
        is_current = bool(self.checks.runs) and self.checks.evidence_subject == self.subject
        return self.checks.evidence if is_current else None

    @property
    def failed_check(self) -> CheckRun | None:
        return next((run for run in self.checks.runs if not run.passed), None)

    @property
    def instructions(self) -> tuple[object, ...]:
        """What a person has to trust before a task from a remote may run."""
        return (
            self.text,
            self.scope,
            (*self.allowed_commands, *self.checks.run_now),
            *self.inputs.terms,
            plan_terms(self.plan),
            self.unit and unit_terms(self.unit),
            {role: profile_terms(profile) for role, profile in self.settings.profiles.items()},
            tuple(map(profile_terms, self.settings.panel)),
            *filter(None, [self.work.base_commit, self.work.stacked_on]),
            *([("approve_plan", self.settings.own_commands)] if self.settings.approve_plan else []),
        )

    @property
    def words(self) -> set[str]:
        """A digest of each later answer, feedback and finding that will reach a model, and so needs trust."""
        said = [(each.text, each.question) for each in self.guidance]
        said += [(note, "") for note in self.notes]
        return set(map(digest, [*said, *(each.message for each in self.open_findings)]))

    def has_profile(self, role: str) -> bool:
        return role in self.settings.profiles or role in self.reviewers[1:] or role == "judge"

    def profile(self, role: str) -> Profile:
        if role.startswith("panel_"):
            return self.settings.panel[int(role.removeprefix("panel_")) - 1]
        return self.settings.profiles[base_role(role)]

    def served_profile(self, role: str) -> Profile:
        """The role's profile as the record names it: with the model that answered."""
        profile, session = self.profile(role), self.agents.sessions.get(role)
        if session is None or session.model != profile.model:
            return profile
        return structs.replace(profile, model=session.answered_by or profile.model)

    def never_answered(self, row: Spending) -> bool:
        """Whether that model met a usage limit, and made way for a fallback, before it had done anything."""
        left = any(
            (each.role, each.old) == (row.role, f"{row.provider}/{row.model}")
            for each in self.agents.handovers
        )
        return left and not row.usage.agent_turns

    def usage(self, role: str | None = None) -> Usage:
        return total(each.usage for each in self.agents.spending if role in (None, each.role))


def with_kind(task: Task, **changes: Any) -> Task:
    return structs.replace(task, kind=structs.replace(task.kind, **changes))


def with_work(task: Task, **changes: Any) -> Task:
    return structs.replace(task, work=structs.replace(task.work, **changes))


def with_checks(task: Task, **changes: Any) -> Task:
    return structs.replace(task, checks=structs.replace(task.checks, **changes))


def with_story(task: Task, **changes: Any) -> Task:
    return structs.replace(task, story=structs.replace(task.story, **changes))


def with_review(task: Task, **changes: Any) -> Task:
    return structs.replace(task, review=structs.replace(task.review, **changes))


def with_agents(task: Task, **changes: Any) -> Task:
    return structs.replace(task, agents=structs.replace(task.agents, **changes))


def base_role(role: str) -> Role:
    match role:
        case "planner" | "plan_reviewer" | "implementer":
            return role
        case "candidate":
            return "implementer"
    return "code_reviewer"
