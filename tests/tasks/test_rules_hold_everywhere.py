"""Walks a task through every order of commands, replies, edits and failures that Hypothesis can find."""

from contextlib import suppress

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from msgspec.structs import replace

from rolemux.errors import RoleMuxError
from rolemux.tasks import amendments, authoring, children, gates, reviewing, steps, turns
from rolemux.tasks.budgets import Extension, extended
from rolemux.tasks.family import Family
from rolemux.tasks.plan import Plan, Unit
from rolemux.tasks.roles import ROLES, Profile, Settings
from rolemux.tasks.scope import Scope
from rolemux.tasks.seen_files import SeenFiles, with_seen_files
from rolemux.tasks.soundness import unsoundness
from rolemux.tasks.standing import standing_of
from rolemux.tasks.task import (
    AUTHORING,
    REVIEWING,
    CheckRun,
    Due,
    Halt,
    PlanKind,
    QuickKind,
    Remark,
    Review,
    ReviewKind,
    Snapshot,
    Task,
    UnitKind,
    with_checks,
)

NOW = "2026-01-01T00:00:00Z"
MODEL = Profile("claude", "model")
HALTS = [
    turns.INTERRUPTED,
    Halt("failed", "SESSION_LOST", "lost", role="implementer"),
    Halt("failed", "AUTH_REQUIRED", "signed out"),
    Halt("budget_exhausted", "BUDGET_EXHAUSTED", "spent", limit="task_max_tokens"),
    authoring.scope_violation("implementer", ["other.py"]),
]
COMMANDS = ["implement", "review", "retry", "retry with feedback", "fresh session", "answer", "revise"]


KINDS = ["quick", "plan", "unit", "integration", "review", "review --fix"]
DONE = ("completed", "working", "approved")
UNITS = tuple(Unit(name, "Build it", (f"{name}.py",), name) for name in "ab")


def new_task(kind, limits):
    terms = {"text": "Change a", "created_at": NOW, "home": "here", "settings": limits}
    if kind == "quick":
        return Task(
            id="task", kind=QuickKind(), phase="implementing", scope=("a.py",), due=Due("start"), **terms
        )
    if kind.startswith("review"):
        may_fix = kind.endswith("--fix")
        return Task(id="task", kind=ReviewKind(may_fix), phase="code_review", scope=("**",), **terms)
    plan = Task(id="task", kind=PlanKind(), phase="planning", due=Due("start"), **terms)
    if kind == "plan":
        return plan
    family = Family(replace(plan, phase="working", due=None, kind=PlanKind(Plan("Both", "small", UNITS))))
    if kind == "unit":
        return children.unit_task(family, "a", "here", NOW)
    for unit in UNITS:
        family = family.with_member(
            replace(children.unit_task(family, unit.id, "here", NOW), phase="approved")
        )
    return children.integration_task(family, "here", NOW)


class World:
    """A task, the content that is really there, and who has really approved which content."""

    def __init__(self, task, content=0, passed=frozenset(), decided=None):
        self.task, self.content, self.passed, self.decided = task, content, passed, decided

    def edited(self):
        return not self.task.is_plan and self.task.work.snapshot != self._snapshot()

    def _snapshot(self):
        return Snapshot("0" * 40, f"{self.content:040x}")

    def look(self):
        if not self.task.is_plan:
            self.task = with_seen_files(
                self.task, SeenFiles(snapshot=self._snapshot(), changed_files=("a.py",))
            )

    def begin(self, command):
        task = self.task
        if steps.needs_a_person_first(task):
            return
        prepare = {
            "implement": lambda: steps.for_implement(task),
            "review": lambda: steps.for_review(
                task, "plan review" if task.is_plan else "code review", self.edited()
            ),
            "retry": lambda: steps.for_retry(task, self.edited(), fresh_session=False, feedback=None),
            "retry with feedback": lambda: steps.for_retry(
                task, self.edited(), fresh_session=False, feedback="Try"
            ),
            "fresh session": lambda: steps.for_retry(task, self.edited(), fresh_session=True, feedback=None),
            "answer": lambda: steps.for_answer(task, "Yes", of_plan=task.is_plan),
            "revise": lambda: steps.for_revise(task, "Differently"),
        }
        self.task = turns.opened(prepare[command](), command, NOW)
        self.look()

    def author(self, changes, disputes):
        self.content += changes
        self.look()
        if self.task.is_plan:
            plan = Plan(f"Draft {self.content}", "trivial", (Unit("api", "Build it", ("a.py",), "api"),))
            self.task = authoring.planned(self.task, plan)
        else:
            reasons = {finding.id: "No" for finding in self.task.review.findings if disputes}
            self.task = authoring.implemented(self.task, authoring.Report("Done", reasons))

    def review(self, verdict, resolves, severity):
        self.task = reviewing.checked(self.task, [])  # No reviewer is asked until the checks pass.
        role = reviewing.reviewers_to_ask(self.task)[0]
        resolved = tuple(finding.id for finding in self.task.review.findings if resolves)
        review = Review(verdict, "", resolved, (Remark(severity, "Wrong"),) if severity else ())
        if reviewing.review_problem(self.task, role, review) is None:
            shown = self.content if self.task.is_plan else int(self.task.work.snapshot.after, 16)
            self.passed = (
                (self.passed | {(role, shown)}) if verdict == "approved" else self.passed - {(role, shown)}
            )
            self.task = reviewing.review_received(self.task, role, review)

    def settle(self):
        subject, pending_reviews = self.task.subject, self.task.review.pending
        self.look()
        is_void = self.task.subject != subject
        self.task = (
            reviewing.review_voided(self.task, pending_reviews)
            if is_void
            else reviewing.round_settled(self.task, NOW)
        )

    def decide(self, gate_id, decision):
        response = gates.Response(decision, "Because", "Test")
        was_open = self.task.open_gate
        self.task = gates.decided(self.task, gate_id, response, NOW, edited=self.edited())
        if was_open and self.task.gates[-1].state == "approve":
            self.decided = self.content

    def extend(self):
        self.task = extended(self.task, Extension(ROLES, {"task_max_tokens": 1}, 1))

    def take_the_offered_step(self):
        """What a host does with the control result, given cooperative models and an agreeable person."""
        if self.task.is_running:
            if self.task.phase in AUTHORING:
                return self.author(1, disputes=False)
            return (
                self.review("approved", True, None)
                if reviewing.reviewers_to_ask(self.task)
                else self.settle()
            )
        if self.task.halt and self.task.halt.code == "CHANGES_REQUESTED":
            self.content += 1  # A review without --fix waits for its owner's own edit.
            return self.begin("review")
        result = standing_of(Family(self.task), self.task.id).result
        action = result.next_action
        if action == "approval_respond":
            return self.decide(result.approval_id, "approve")
        if action in ("budget_extend", "stop"):
            return self.extend()
        offered = {"inspect": "retry with feedback", "work_integrate": "review"}
        return self.begin(offered.get(action) or action.rpartition("_")[2])


def idle(machine):
    return not machine.world.task.is_running


def in_phase(*phases):
    return lambda machine: not idle(machine) and machine.world.task.phase in phases


class OneTask(RuleBasedStateMachine):
    @initialize(
        kind=st.sampled_from(KINDS),
        rounds=st.sampled_from([0, 1, 2]),
        panel=st.booleans(),
        ahead=st.integers(0, 6),
    )
    def start(self, kind, rounds, panel, ahead):
        limits = Settings(dict.fromkeys(ROLES, MODEL), (MODEL,) * panel, review_max_rounds=rounds)
        self.world = World(new_task(kind, limits))
        for _ in range(ahead):
            self.the_host_follows_the_result()

    def is_done(self):
        return self.world.task.phase in DONE

    @rule()
    def the_host_follows_the_result(self):
        if not self.is_done():
            self.world.take_the_offered_step()

    @precondition(idle)
    @rule(command=st.sampled_from(COMMANDS))
    def any_command_is_tried(self, command):
        with suppress(RoleMuxError):
            self.world.begin(command)

    @precondition(lambda self: not self.world.task.is_plan and not self.is_done())
    @rule()
    def someone_edits_the_files(self):
        self.world.content += 1

    @precondition(in_phase(*AUTHORING))
    @rule(changes=st.integers(0, 1), disputes=st.booleans(), asks=st.booleans())
    def the_author_replies(self, changes, disputes, asks):
        if asks:
            self.world.task = authoring.asked(self.world.task, "Which?")
        else:
            self.world.author(changes, disputes)

    @precondition(in_phase(*REVIEWING))
    @rule(
        verdict=st.sampled_from(["approved", "changes_requested"]),
        resolves=st.booleans(),
        severity=st.sampled_from([None, "minor", "blocker"]),
    )
    def a_reviewer_replies(self, verdict, resolves, severity):
        if reviewing.reviewers_to_ask(self.world.task):
            self.world.review(verdict, resolves, severity)

    @precondition(in_phase("code_review"))
    @rule(earlier=st.sampled_from([0, 4]))
    def a_check_fails(self, earlier):
        task = with_checks(self.world.task, failures=earlier)
        self.world.task = reviewing.checked(task, [CheckRun("make test", 1, 0)])

    @precondition(lambda self: not idle(self))
    @rule(halt=st.sampled_from(HALTS))
    def the_operation_stops(self, halt):
        self.world.task = turns.halted(self.world.task, halt)

    @precondition(lambda self: idle(self) and self.world.task.gates)
    @rule(data=st.data(), decision=st.sampled_from(["approve", "request_changes", "discuss"]))
    def a_person_decides_any_gate(self, data, decision):
        with suppress(RoleMuxError):
            self.world.decide(data.draw(st.sampled_from(self.world.task.gates)).id, decision)

    @precondition(lambda self: idle(self) and not self.is_done() and not self.world.task.is_plan)
    @rule(change=st.sampled_from(["scope", "checks", "model", "adopt"]))
    def a_person_changes_the_terms(self, change):
        task = self.world.task
        if change == "scope" and isinstance(task.kind, ReviewKind):
            return  # It covers the whole repository already.
        with suppress(RoleMuxError):
            self.world.task = {
                "scope": lambda: amendments.scope_extended(task, Scope(("other.py",))),
                "checks": lambda: amendments.commands_amended(task, ("true",), ()),
                "model": lambda: amendments.profile_amended(task, "code_reviewer", Profile("codex", "other")),
                "adopt": lambda: amendments.adopted(steps.for_adopt(task), "By hand"),
            }[change]()

    @invariant()
    def nothing_completes_without_every_approval_of_that_exact_content(self):
        world = self.world
        if self.is_done():
            # A unit has no gate: the person decides on its plan's integration.
            assert isinstance(world.task.kind, UnitKind) or world.decided == world.content
            assert all((role, world.content) in world.passed for role in world.task.reviewers)
            assert not any(finding.blocks for finding in world.task.review.findings)

    @invariant()
    def the_record_is_sound_and_within_its_rounds(self):
        task = self.world.task
        assert unsoundness(task, task.id) is None
        assert task.review.rounds <= (task.settings.review_max_rounds or task.review.rounds)

    @invariant()
    def no_state_is_a_dead_end(self):
        world = World(**vars(self.world))
        for _ in range(30):
            if world.task.phase in DONE:
                return
            world.take_the_offered_step()
        raise AssertionError(f"no way on from {self.world.task}")


TestOneTask = OneTask.TestCase
TestOneTask.settings = settings(
    derandomize=True, max_examples=200, stateful_step_count=30, deadline=None, database=None
)
