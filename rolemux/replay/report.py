"""What a replay has shown, as a result and in sentences. No I/O."""

import shlex
from collections.abc import Collection, Iterator
from itertools import combinations
from typing import Literal

from msgspec import Struct

from rolemux.replay.records import REASONS, Attempt, PastTask, Reason, Replay
from rolemux.replay.statistics import LEVEL, paired_p_value, share_interval, smallest_clear_lead
from rolemux.tasks.roles import Profile
from rolemux.tasks.usage import total
from rolemux.text import counted


class Score(Struct, frozen=True, kw_only=True):
    """One implementer's results. The sums are over its scored attempts, and include their reviews."""

    implementer: str
    sample: int
    solved: int
    solved_first_draft: int
    interval: tuple[float, float]
    total_tokens: int
    review_tokens: int
    """What the reviews, and the fixes that they asked for, added to `total_tokens`."""
    seconds: float
    cost_usd: float | None
    cost_is_partial: bool
    """The implementer's or the reviewer's provider reports no price, so `cost_usd` lacks its part."""
    unscored: int

    @property
    def reports_no_tokens(self) -> bool:
        """Whether all that is known of its cost is its reviews."""
        return self.sample > 0 and self.total_tokens == self.review_tokens


class Comparison(Struct, frozen=True, kw_only=True):
    """Two implementers on the tasks that both have a score for. `first` solved at least as many."""

    first: str
    second: str
    sample: int
    only_first: int
    only_second: int
    p_value: float
    smallest_gap: float | None
    """The smallest gap in the share solved that would have been clear. None if no gap could have been."""

    @property
    def is_clear(self) -> bool:
        return self.p_value < LEVEL


class AttemptRow(Struct, frozen=True, kw_only=True):
    implementer: str
    solved: bool | None
    solved_first_draft: bool | None
    total_tokens: int
    ending: str


class TaskRow(Struct, frozen=True, kw_only=True):
    commit: str
    subject: str
    hidden_tests: int
    request: str
    attempts: list[AttemptRow]


class Report(Struct, frozen=True, kw_only=True):
    status: Literal["found", "unfinished", "completed"]
    id: str
    tasks: list[TaskRow]
    left_out: dict[Reason, int]
    profiles: list[Score]
    comparisons: list[Comparison]
    winner: str | None
    cheapest: str | None
    """With no winner: of those that no other clearly beat, the one that spent least for each solved task."""
    total_tokens: int
    """All that the replay has spent, on requests and on unscored attempts too."""
    configure_command: str | None


def report_of(replay: Replay) -> Report:
    scores = [_score(replay, each, _scored(replay, each).values()) for each in replay.implementers]
    comparisons = [_compared(replay, *pair) for pair in combinations(replay.implementers, 2)]
    winner = _winner(scores, comparisons)
    cheapest = None if winner else _cheapest(replay, comparisons)
    left_out = dict(replay.left_out)
    if unfair := len(replay.tasks) - len(replay.fair_tasks):
        left_out["no_fair_request"] = unfair
    status: Literal["found", "unfinished", "completed"] = "found"
    if replay.implementers:
        status = "unfinished" if replay.attempts_left else "completed"
    return Report(
        status=status,
        id=replay.id,
        tasks=[_task_row(replay, task) for task in replay.fair_tasks],
        left_out=left_out,
        profiles=scores,
        comparisons=comparisons,
        winner=winner,
        cheapest=cheapest,
        total_tokens=replay.usage.tokens.total_tokens,
        configure_command=_configure_command(replay, winner or cheapest),
    )


def _scored(replay: Replay, implementer: Profile) -> dict[str, Attempt]:
    attempts = {task.commit: replay.attempt(task, implementer) for task in replay.tasks}
    return {commit: attempt for commit, attempt in attempts.items() if attempt.stage == "scored"}


def _score(replay: Replay, implementer: Profile, attempts: Collection[Attempt]) -> Score:
    solved = sum(attempt.solved for attempt in attempts)
    low, high = share_interval(solved, len(attempts))
    used = total(attempt.usage for attempt in attempts).counts()
    drafts = total(attempt.first_draft_usage for attempt in attempts).counts()
    is_priced = all(attempt.is_priced for attempt in attempts)
    return Score(
        implementer=implementer.label,
        sample=len(attempts),
        solved=solved,
        solved_first_draft=sum(attempt.solved_first_draft for attempt in attempts),
        interval=(round(low, 4), round(high, 4)),
        total_tokens=used.total_tokens,
        review_tokens=used.total_tokens - drafts.total_tokens,
        seconds=used.seconds,
        cost_usd=used.cost_usd,
        cost_is_partial=used.cost_usd is not None and not is_priced,
        unscored=len(replay.fair_tasks) - len(attempts),
    )


def _compared(replay: Replay, first: Profile, second: Profile) -> Comparison:
    firsts, seconds = _scored(replay, first), _scored(replay, second)
    shared = firsts.keys() & seconds.keys()
    only_first = sum(firsts[each].solved and not seconds[each].solved for each in shared)
    only_second = sum(seconds[each].solved and not firsts[each].solved for each in shared)
    if only_second > only_first:
        return _compared(replay, second, first)
    lead = smallest_clear_lead(len(shared), only_second)
    return Comparison(
        first=first.label,
        second=second.label,
        sample=len(shared),
        only_first=only_first,
        only_second=only_second,
        p_value=paired_p_value(only_first, only_second),
        smallest_gap=lead and round(lead / len(shared), 4),
    )


def _winner(scores: list[Score], comparisons: list[Comparison]) -> str | None:
    """The implementer that clearly beat every other."""
    wins = [each.first for each in comparisons if each.is_clear]
    for label in wins:
        if wins.count(label) == len(scores) - 1:
            return label
    return None


def _cheapest(replay: Replay, comparisons: list[Comparison]) -> str | None:
    """It counts only the tasks that all have a score for, since tasks differ in cost more than models do."""
    rivals = [each for each in replay.implementers if _scored(replay, each)]
    if len(rivals) < 2:
        return None
    shared = [task for task in replay.fair_tasks if set(rivals).isdisjoint(replay.unscored(task))]
    scores = [_score(replay, each, [replay.attempt(task, each) for task in shared]) for each in rivals]
    beaten = {each.second for each in comparisons if each.is_clear}
    left = [score for score in scores if score.solved and score.implementer not in beaten]
    if not left or any(score.reports_no_tokens for score in scores):
        return None
    in_dollars = are_priced(scores)
    return min(left, key=lambda score: cost_per_task(score, in_dollars) / score.solved).implementer


def are_priced(scores: list[Score]) -> bool:
    """Whether costs can be compared in dollars, and not only in tokens."""
    return all(score.cost_usd is not None and not score.cost_is_partial for score in scores if score.sample)


def cost_per_task(score: Score, in_dollars: bool) -> float:
    return ((score.cost_usd or 0) if in_dollars else score.total_tokens) / score.sample


def _configure_command(replay: Replay, label: str | None) -> str | None:
    for profile in replay.implementers:
        if profile.label == label:
            choice = ["--runner", profile.provider, "--model", profile.model]
            if profile.effort:
                choice += ["--effort", profile.effort]
            return shlex.join(["rolemux", "configure", "--role", "implementer", *choice])
    return None


def _task_row(replay: Replay, task: PastTask) -> TaskRow:
    rows = []
    for implementer in replay.implementers:
        attempt = replay.attempt(task, implementer)
        is_scored = attempt.stage == "scored"
        row = AttemptRow(
            implementer=implementer.label,
            solved=attempt.solved if is_scored else None,
            solved_first_draft=attempt.solved_first_draft if is_scored else None,
            total_tokens=attempt.usage.tokens.total_tokens,
            ending=attempt.ending,
        )
        rows.append(row)
    return TaskRow(
        commit=task.commit,
        subject=task.subject,
        hidden_tests=len(task.hidden_tests),
        request=replay.request(task).text,
        attempts=rows,
    )


def share_and_interval(score: Score) -> str:
    if not score.sample:
        return "-"
    low, high = score.interval
    return f"{score.solved / score.sample:.0%} ({low * 100:.0f}-{high:.0%})"


def dollars(score: Score) -> str:
    """The cost, with a plus where a part of it is unknown."""
    if score.cost_usd is None:
        return "-"
    return f"${score.cost_usd:,.2f}{'+' if score.cost_is_partial else ''}"


def left_out_lines(left_out: dict[Reason, int]) -> list[str]:
    """How many commits were left out for each reason, the commonest first."""
    by_count = sorted(left_out, key=lambda reason: -left_out[reason])
    return [f"{left_out[reason]:,} with {REASONS[reason]}" for reason in by_count]


def conclusions(report: Report) -> Iterator[str]:
    """The sentences that say what the numbers support."""
    scored = [score for score in report.profiles if score.sample]
    if not scored:
        yield "No attempt has a score yet."
        return
    if report.status == "unfinished":
        yield "This replay is unfinished. Attempts with no score count for nothing."
    if report.winner:
        yield f"{report.winner} wins."
    elif len(scored) > 1:
        has_a_loser = any(each.is_clear for each in report.comparisons)
        yield "No clear difference among the best." if has_a_loser else "No clear difference."
    yield from _comparison_sentences(report)
    if silent := [score.implementer for score in scored if score.reports_no_tokens]:
        yield f"No tokens were reported for {', '.join(silent)}, so costs cannot be compared."
    if report.cheapest:
        yield f"Of those that may be the best, {report.cheapest} spent the least for each solved task."
    yield _review_sentence(scored)


def _comparison_sentences(report: Report) -> Iterator[str]:
    """Compares the implementer with the best share to each of the others."""
    best = max(report.profiles, key=lambda score: score.solved / (score.sample or 1))
    for each in report.comparisons:
        if (report.winner or best.implementer) not in (each.first, each.second) or not each.sample:
            continue
        p_value = "p<0.001" if each.p_value < 0.001 else f"p={each.p_value:.3f}"
        if each.smallest_gap is None:
            reach = "With results so mixed, no gap could have shown."
            if smallest_clear_lead(each.sample, 0) is None:
                reach = "So few tasks could not have shown any gap."
        else:
            reach = f"The smallest gap that could have shown is {each.smallest_gap * 100:.0f} points."
        yield (
            f"Of {counted(each.sample, 'task')}, {each.first} alone solved {each.only_first}, and "
            f"{each.second} alone {each.only_second} ({p_value}). {reach}"
        )


def _review_sentence(scores: list[Score]) -> str:
    before = sum(score.solved_first_draft for score in scores)
    after = sum(score.solved for score in scores)
    tokens, for_review = sum(each.total_tokens for each in scores), sum(each.review_tokens for each in scores)
    change = f"took the solved attempts from {before} to {after}"
    if before == after:
        change = f"left the solved attempts at {after}"
    return f"The review {change}, for {for_review / (tokens or 1):.0%} of the tokens."
