"""How each model has done in each role, from the tasks' own record."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import groupby

from msgspec import Struct, field, structs

from rolemux.tasks.evidence import Evidence
from rolemux.tasks.family import Family, result_of
from rolemux.tasks.roles import ROLES, Role
from rolemux.tasks.task import QUESTION, IntegrationKind, Task, Verdict, base_role
from rolemux.tasks.usage import Counts, Usage

# A role, and the provider/model that filled it.
Holder = tuple[Role, str]
Round = list[Verdict]


class Rate(Struct, frozen=True):
    count: int
    sample: int
    rate: float | None


class Mean(Struct, frozen=True):
    count: int
    sample: int
    mean: float | None


class ModelStats(Counts, frozen=True, kw_only=True):
    role: Role
    provider: str
    model: str
    tasks: int
    first_pass: Rate
    rounds: Mean
    gate_changes: Rate
    wins: int
    losses: int
    new_tests: dict[str, int]
    """For an implementer, how many of its changes had each outcome of their evidence."""
    old_tests: dict[str, int]


class Record(Struct):
    tasks: set[str] = field(default_factory=set)
    first_passes: list[bool] = field(default_factory=list)
    rounds: dict[str, int] = field(default_factory=dict)
    """For each task, the rounds that it took part in."""
    sent_back: list[bool] = field(default_factory=list)
    races: list[bool] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list)
    usage: Usage = Usage()


def profiles(families: Iterable[Family]) -> list[ModelStats]:
    """Each model's figures by role, and within a role the most used model first."""
    records: dict[Holder, Record] = defaultdict(Record)
    for family in families:
        _count_race(records, family)
        for task in family.members:
            _count_spending(records, task)
            _count_rounds(records, task)
            _count_gates(records, family, task)
            _count_evidence(records, family, task)
    order = sorted(records, key=lambda each: (ROLES.index(each[0]), -len(records[each].tasks), each[1]))
    return [_summed_up(holder, records[holder]) for holder in order]


def _count_race(records: dict[Holder, Record], family: Family) -> None:
    """Counts wins and losses. A candidate whose provider failed, or that asked a question, has not lost."""
    for label, candidate in family.candidates.items():
        _count_spending(records, structs.replace(candidate, id=family.root.id))
        has_won = label == family.winner
        if family.winner and (has_won or result_of(candidate) in ("passed", "failed_checks")):
            model = candidate.served_profile("implementer").label
            records["implementer", model].races.append(has_won)


def _count_spending(records: dict[Holder, Record], task: Task) -> None:
    for row in task.agents.spending:
        if row.role == QUESTION or task.never_answered(row):
            continue
        record = records[base_role(row.role), f"{row.provider}/{row.model}"]
        record.tasks.add(task.id)
        record.usage += row.usage


def _count_rounds(records: dict[Holder, Record], task: Task) -> None:
    for verdicts in _rounds(task):
        for holder, approved in _outcomes(task, verdicts).items():
            record = records[holder]
            record.tasks.add(task.id)
            record.rounds[task.id] = record.rounds.get(task.id, 0) + 1
            # An integration's fixer mends what others wrote, so it has no first draft of its own.
            is_fixer = isinstance(task.kind, IntegrationKind) and holder[0] == task.author
            if verdicts[0].round == 1 and not is_fixer:
                record.first_passes.append(approved)


def _count_gates(records: dict[Holder, Record], family: Family, task: Task) -> None:
    """Counts a person's decision at each gate for the models behind it.

    Each approving round opened a gate. Earlier gates are a one-unit plan's, and rest on that unit.
    """
    approvals = [verdicts for verdicts in _rounds(task) if _approves(verdicts)]
    of_units: set[Holder] = set()
    if isinstance(task.kind, IntegrationKind):
        for unit in family.started_units:
            if rounds := _rounds(unit):
                of_units.update(_outcomes(unit, rounds[-1]))
    for gate in reversed(task.gates):
        behind = of_units
        if approvals:
            authors = {holder for holder in of_units if holder[0] == task.author}
            behind = authors | _outcomes(task, approvals.pop()).keys()
        if gate.state in ("approve", "request_changes") and not gate.unread:
            for holder in behind:
                records[holder].sent_back.append(gate.state == "request_changes")


def _count_evidence(records: dict[Holder, Record], family: Family, task: Task) -> None:
    """Counts a change's latest evidence, once for each model that wrote a part of it."""
    if task.evidence is None or task.unit:
        return
    parts = family.started_units if isinstance(task.kind, IntegrationKind) else []
    for model in {each.story.written_by for each in (task, *parts)} - {""}:
        records["implementer", model].evidence.append(task.evidence)


def _rounds(task: Task) -> list[Round]:
    return [list(verdicts) for _, verdicts in groupby(task.review.verdicts, lambda verdict: verdict.round)]


def _approves(verdicts: Round) -> bool:
    return all(verdict.verdict == "approved" for verdict in verdicts)


def _outcomes(task: Task, verdicts: Round) -> dict[Holder, bool]:
    """Who took part in a round. The author passes if the whole panel approves; a reviewer, if it does."""
    outcomes: dict[Holder, bool] = {}
    for verdict in verdicts:
        reviewer = (task.reviewer, f"{verdict.provider}/{verdict.model}")
        outcomes[reviewer] = outcomes.get(reviewer, True) and verdict.verdict == "approved"
        if verdict.written_by:
            outcomes[task.author, verdict.written_by] = _approves(verdicts)
    return outcomes


def _summed_up(holder: Holder, record: Record) -> ModelStats:
    provider, _, model = holder[1].partition("/")
    return ModelStats(
        **structs.asdict(record.usage.counts()),
        role=holder[0],
        provider=provider,
        model=model,
        tasks=len(record.tasks),
        first_pass=Rate(*_share(record.first_passes)),
        rounds=Mean(*_share(list(record.rounds.values()))),
        gate_changes=Rate(*_share(record.sent_back)),
        wins=record.races.count(True),
        losses=record.races.count(False),
        new_tests=dict(Counter(each.new_tests for each in record.evidence)),
        old_tests=dict(Counter(each.old_tests for each in record.evidence)),
    )


def _share(samples: list[bool] | list[int]) -> tuple[int, int, float | None]:
    count, size = sum(samples), len(samples)
    return count, size, round(count / size, 3) if size else None
