"""`review --pr`: fetches a pull request, has it reviewed, and posts the findings."""

import os
import re
from collections.abc import Sequence

from rolemux.commands.review import review_apart
from rolemux.engine.reviews_apart import Reviewed
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.github.access import address_of, find_numbered, find_target
from rolemux.github.api import GitHubError
from rolemux.github.markdown import as_shown, block, inert
from rolemux.github.pulls import Pull, Pulls
from rolemux.github.reviews import LineComment, Reviews
from rolemux.gitstore.diffs import file_diffs
from rolemux.gitstore.remotes import fetch_objects, remote_tips
from rolemux.gitstore.revisions import Span, since_parting
from rolemux.outcome import Advisory, Outcome
from rolemux.tasks.digests import digest
from rolemux.tasks.inputs import quoted
from rolemux.tasks.repros import proof_of
from rolemux.tasks.standing import Standing
from rolemux.tasks.task import Finding, Task
from rolemux.text import counted, one_line
from rolemux.workspace.privacy import harmless, portable
from rolemux.workspace.workspace import Workspace

_HUNK = re.compile(r"@@ -\S+ \+(\d+)")
_LONGEST_SUMMARY, _LONGEST_FINDING, _LONGEST_LIST = 3000, 3000, 20_000


def review_pr(
    workspace: Workspace, typed: str, task_id: str | None = None, *, post: bool = False, detach: bool = False
) -> Outcome[Standing]:
    workspace = workspace.checkout
    named, number = find_numbered(workspace.repo, workspace.config, typed, "--pr")
    target = find_target(workspace.repo, workspace.config)
    pulls = Pulls(target, workspace.secrets(), stay_in_a_fork=False)
    if not pulls.is_at(named.host, named.repository):
        message = (
            f"That pull request is not in {pulls.repository}. Review it from a clone of {named.repository}."
        )
        raise RoleMuxError("USAGE", message)
    pull = pulls.numbered(number)
    span = _fetched(workspace, address_of(workspace.repo, target), pull)
    words = harmless(workspace, f"{pull.title}\n\n{as_shown(pull.body or '')}")
    quotes = (quoted("the pull request's title and description", words),)
    reviewed = Reviewed(span, f"pull request {number} of {pulls.repository}", f"review-pr-{number}", quotes)
    outcome = review_apart(workspace, reviewed, task_id, detach=detach)
    task = workspace.tasks.load(outcome.about.id)
    if not post or not task.review.verdicts or task.is_running:
        return outcome
    try:
        with workspace.claim(task.id):
            url, is_new = _post(workspace, task, Reviews(pulls, pull), span.head)
    except GitHubError as error:
        error.message += " The review is kept, so repeating the command only posts it."
        return outcome.failing(error)
    repeated = (
        [] if is_new else [Advisory("ALREADY_POSTED", "This commit has its review, so none was posted.")]
    )
    return outcome.with_fields(pull_request_url=url).advising(*repeated)


def _fetched(workspace: Workspace, address: str, pull: Pull) -> Span:
    """No branch or remote-tracking branch moves."""
    repo, head, base = workspace.repo, f"refs/pull/{pull.number}/head", f"refs/heads/{pull.base.ref}"
    tips = remote_tips(repo, address, head, base)
    if missing := [name for name in (head, base) if name not in tips]:
        message = f"The remote has no {one_line(missing[0])}. Check that github.remote is this repository."
        raise RoleMuxError("REMOTE_FAILED", message, exit_code=EXIT_FAILED)
    fetch_objects(repo, address, tips, [head, base])
    # Once it is merged, its base branch has its commits too.
    before_the_merge = repo.commit_id(pull.base.sha) if pull.merged_at and pull.base.sha else None
    return since_parting(repo, before_the_merge or tips[base], tips[head])


def _post(workspace: Workspace, task: Task, reviews: Reviews, commit: str) -> tuple[str, bool]:
    """The review's URL, and whether it is new."""
    posted = reviews.posted()
    if commit in posted:
        return posted[commit], False
    lines = _lines_in_the_diff(workspace, task)
    keys = {finding.id: _keys_of(finding, lines) for finding in task.open_findings}
    known = [finding for finding in task.open_findings if any(key in posted for key in keys[finding.id])]
    new = [finding for finding in task.open_findings if finding not in known]
    inline = [finding for finding in new if (finding.path, finding.line) in lines]
    marks = [commit, *dict.fromkeys(key for finding in new[:300] for key in keys[finding.id])]
    comments = [LineComment(each.path or "", each.line or 0, _finding(workspace, each)) for each in inline]
    try:
        body = _body(workspace, task, [each for each in new if each not in inline], known)
        return reviews.post(commit, marks, body, comments), True
    except GitHubError as error:
        # GitHub makes its own diff, and refuses the whole review over one line that is not in it.
        if error.status != 422 or not comments:
            raise
        return reviews.post(commit, marks, _body(workspace, task, new, known), []), True


def _lines_in_the_diff(workspace: Workspace, task: Task) -> dict[tuple[str | None, int | None], str]:
    """The text of each line that can take a comment, by its path and its number after the change."""
    lines: dict[tuple[str | None, int | None], str] = {}
    for diff in file_diffs(workspace.repo, task.work.snapshot) if task.work.snapshot else ():
        number = 0
        for line in () if diff.binary else os.fsdecode(diff.patch).split("\n"):
            if hunk := _HUNK.match(line):
                number = int(hunk[1])
            elif number and line.startswith((" ", "+")):
                lines[diff.path, number] = line[1:]
                number += 1
    return lines


def _keys_of(finding: Finding, lines: dict[tuple[str | None, int | None], str]) -> list[str]:
    """A model seldom words a finding the same way twice, so the line that it is on also identifies it."""
    line = lines.get((finding.path, finding.line), "").strip()
    return [digest([finding.path, each])[:12] for each in (finding.message, line) if each]


def _body(workspace: Workspace, task: Task, general: Sequence[Finding], known: Sequence[Finding]) -> str:
    blocking = sum(finding.blocks for finding in task.review.findings)
    verdict = f"{counted(blocking, 'finding')} should be settled first" if blocking else "nothing blocks this"
    parts = [f"**RoleMux review: {verdict}.** Models wrote it, and it is no approval."]
    parts += [
        _quoted(workspace, f"{each.provider}/{each.model}: {each.summary}", _LONGEST_SUMMARY)
        for each in task.review.verdicts[-5:]
        if each.round == task.review.rounds
    ]
    if general:
        parts += ["Further findings:", _listed(workspace, general)]
    if known:
        title = f"{counted(len(known), 'finding')} where an earlier review has commented"
        parts.append(f"<details><summary>{title}</summary>\n\n{_listed(workspace, known)}\n\n</details>")
    return "\n\n".join(parts)


def _listed(workspace: Workspace, findings: Sequence[Finding]) -> str:
    lines = (f"- **{each.severity}** {each.place} {one_line(each.message, 1000)}" for each in findings)
    return _quoted(workspace, "\n".join(lines), _LONGEST_LIST)


def _finding(workspace: Workspace, finding: Finding) -> str:
    head = inert(f"**{finding.severity}**, from {finding.model}.{proof_of(finding)}")
    repro = f"\n\nRepro: `{one_line(finding.repro, 500)}`" if finding.repro else ""
    return f"{head}\n\n{_quoted(workspace, finding.message + repro, _LONGEST_FINDING)}"


def _quoted(workspace: Workspace, text: str, most: int) -> str:
    return block(portable(workspace, harmless(workspace, text)), most)
