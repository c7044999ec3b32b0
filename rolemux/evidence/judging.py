"""Decides which runs a change calls for, and what they show. It does no I/O of its own."""

import re
from collections import Counter
from collections.abc import Callable

from msgspec.structs import replace

from rolemux.evidence.results import Run
from rolemux.evidence.versions import Versions
from rolemux.tasks.evidence import Evidence, names

RunTests = Callable[[str, float | None], Run]
"""Runs the tests concerned on a tree, perhaps with a time limit of its own. It runs no tree twice."""

_NO_TIME = "the time ran out"
_FAIL_ANYWAY = "they fail on the base as it is"
_FAIL_HERE = "they do not pass in a clean tree even with the change"
_NOT_RUN = "no check runs them"
_REST_FAILS = "a part of the checks that names no tests fails with them"


def patience_after(run: Run) -> float:
    """The seconds after which other code is taken to hang in the same tests."""
    return 20 + 5 * run.seconds


def without_running(versions: Versions, reason: str) -> Evidence:
    """All that is known if nothing can be run, or nothing need be."""
    if not (versions.written or versions.alters_old_tests):
        return Evidence("none", "unchanged")
    return Evidence(
        new_tests="not_run" if versions.written else "none",
        old_tests="not_run" if versions.alters_old_tests else "unchanged",
        removed=names(versions.deleted),
        reason=reason,
    )


def judge(versions: Versions, run: RunTests) -> Evidence:
    evidence = without_running(versions, _NO_TIME)
    if not evidence.reason:
        return evidence
    if versions.alters_old_tests:
        run(versions.old_tests_on_new_code, None)  # First, since it may make the next run needless.
    if run(versions.new, None).timed_out:
        return evidence
    evidence = replace(evidence, reason="")
    if versions.alters_old_tests:
        evidence = _with_old_tests(evidence, versions, run)
    if versions.written:
        evidence = _with_new_tests(evidence, versions, run)
    return evidence


def _before(versions: Versions, run: RunTests) -> Run:
    """The tests as they were. Those that pass on the new code need no run on the base."""
    if versions.alters_old_tests and (run_on_new_code := run(versions.old_tests_on_new_code, None)).passed:
        return run_on_new_code
    return run(versions.old, None)


def _with_old_tests(evidence: Evidence, versions: Versions, run: RunTests) -> Evidence:
    now, mixed = run(versions.new, None), run(versions.old_tests_on_new_code, None)
    if mixed.timed_out or (before := _before(versions, run)).timed_out:
        return replace(evidence, reason=_NO_TIME)
    if not (before.tests or before.runners):
        if mixed.passed:
            return replace(evidence, old_tests="pass")
        if before.passed and now.passed:
            return replace(evidence, old_tests="fail")
        return replace(evidence, reason=_FAIL_HERE if before.passed else _FAIL_ANYWAY)
    if not now.unloadable and (now.runners or now.passed):
        evidence = _with_losses(evidence, before, now)
    good = before.named("passed")
    broken = [name for name in good if mixed.tests.get(name) == "failed"]
    if not broken and (mixed.unloadable or not mixed.runners) and not mixed.passed:
        broken = [name for name in good if name not in mixed.tests]
    # What fails in its new form too may only lack something that the task's own tree has.
    if telling := [name for name in broken if not _fails(now, name)]:
        return replace(evidence, old_tests="fail", broken=names(telling))
    if broken:
        return replace(evidence, reason=_FAIL_HERE)
    if _rest_fails(mixed, now):
        return _with_the_rest_failing(evidence, run(versions.old, None))
    if good:
        return replace(evidence, old_tests="pass")
    return replace(evidence, reason=_NOT_RUN if before.passed else _FAIL_ANYWAY)


def _rest_fails(mixed: Run, now: Run) -> bool:
    """Whether a step beside the known runners fails, though it does not with the whole change."""
    return mixed.exit_code != 0 and now.exit_code == 0


def _with_the_rest_failing(evidence: Evidence, base: Run) -> Evidence:
    if base.exit_code == 0:
        return replace(evidence, old_tests="fail")
    return replace(evidence, reason=_NO_TIME if base.timed_out else _FAIL_ANYWAY)


def _with_losses(evidence: Evidence, before: Run, now: Run) -> Evidence:
    """A test is not lost if one with its title has taken its place."""
    ran = [name for name, result in before.tests.items() if result != "skipped"]
    arrived = Counter(_title(name) for name in now.named("passed") if name not in before.tests)
    removed = []
    for name in ran:
        if name in now.tests:
            continue
        arrived[_title(name)] -= 1
        if arrived[_title(name)] < 0:
            removed.append(name)
    skipped = [name for name in ran if now.tests.get(name) == "skipped"]
    return replace(evidence, removed=names(removed), skipped=names(skipped))


def _title(name: str) -> str:
    """Without its file, from which it may move, and its parameters, which may hold a time or be random."""
    return re.sub(r"^.*?::|\[.*\]$|\b\d[\d.]*", "", name)


def _fails(run: Run, name: str) -> bool:
    if name in run.tests:
        return run.tests[name] == "failed"
    return bool(run.unloadable) or not (run.runners or run.passed)


def _works(now: Run, before: Run) -> bool:
    """Whether nothing goes wrong with the change that did not go wrong without it."""
    fails_anew = set(now.named("failed")) - set(before.named("failed"))
    return not fails_anew and set(now.unloadable) <= set(before.unloadable)


def _with_new_tests(evidence: Evidence, versions: Versions, run: RunTests) -> Evidence:
    now = run(versions.new, None)
    if not now.named("passed") and (now.runners or not now.passed):
        return replace(evidence, reason=_NOT_RUN if now.passed else _FAIL_HERE)
    mixed = run(versions.new_tests_on_old_code, patience_after(now))
    if mixed.timed_out:
        return replace(evidence, reason="they did not end in time on the old code")
    if now.runners:
        return _by_name(evidence, versions, run, mixed)
    if mixed.passed:
        return replace(evidence, new_tests="pass_before", passing_before=names(versions.written))
    if (base := run(versions.old, None)).passed:
        return replace(evidence, new_tests="cannot_load_before" if mixed.unloadable else "fail_before")
    return replace(evidence, reason=_NO_TIME if base.timed_out else _FAIL_ANYWAY)


def _by_name(evidence: Evidence, versions: Versions, run: RunTests, mixed: Run) -> Evidence:
    now = run(versions.new, None)
    good = now.named("passed")
    failing = [name for name in good if mixed.tests.get(name) == "failed"]
    before = _before(versions, run)
    if not before.timed_out and any(name in before.tests for name in failing):
        before = run(versions.old, None)
    if before.timed_out:
        return replace(evidence, reason=_NO_TIME)
    added = [name for name in now.tests if name not in before.tests]
    passing = [name for name in added if mixed.tests.get(name) == now.tests[name] == "passed"]
    if telling := [name for name in failing if before.tests.get(name) != "failed"]:
        return replace(
            evidence, new_tests="fail_before", failing_before=names(telling), passing_before=names(passing)
        )
    if not _works(now, before):
        return replace(evidence, reason=_FAIL_HERE)
    # A name that holds a time or a random number is missing too, but another has taken its place.
    if any(name not in mixed.tests for name in good) and len(mixed.tests) < len(now.tests):
        if mixed.unloadable and set(mixed.unloadable) <= set(run(versions.old, None).unloadable):
            return replace(evidence, reason=_FAIL_ANYWAY)
        return replace(evidence, new_tests="cannot_load_before", passing_before=names(passing))
    if failing and not passing:
        return replace(evidence, reason=_FAIL_ANYWAY)
    if added and all(mixed.tests.get(name) == "skipped" for name in added):
        return replace(evidence, reason="they are skipped")
    if _rest_fails(mixed, now):
        return replace(evidence, reason=_REST_FAILS)
    return replace(evidence, new_tests="pass_before", passing_before=names(passing or versions.written))
