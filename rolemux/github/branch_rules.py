"""Reads which checks a branch requires, by its rulesets and by its classic protection."""

from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import quote

from github.PaginatedList import PaginatedList
from github.Ruleset import Ruleset
from msgspec import Struct, field

from rolemux.github.api import GitHubError, as_struct
from rolemux.github.pulls import Pulls
from rolemux.github.rules import Context, workflow_context


class _StatusCheck(Struct):
    context: str
    app_id: int | None = None
    integration_id: int | None = None

    def as_context(self) -> Context:
        """An id of -1 means any app."""
        return Context(self.context, max(self.app_id or self.integration_id or 0, 0))


class _Workflow(Struct):
    path: str


class _Parameters(Struct):
    required_status_checks: list[_StatusCheck] = []
    workflows: list[_Workflow] = []


class _Rule(Struct):
    parameters: _Parameters | None = None


class _StatusChecks(Struct):
    enforcement_level: str = ""
    contexts: list[str] = []
    checks: list[_StatusCheck] = []


class _Protection(Struct):
    required_status_checks: _StatusChecks | None = None


class _Branch(Struct):
    protection: _Protection = field(default_factory=_Protection)


class Required(NamedTuple):
    contexts: set[Context]
    is_complete: bool
    """False if the token may not read all of the rules."""


def required_checks(pulls: Pulls, branch: str) -> Required:
    contexts: set[Context] = set()
    is_complete = True
    readers: list[Callable[[Pulls, str], list[Context]]] = [_of_rulesets, _of_protection]
    for read in readers:
        try:
            contexts.update(read(pulls, branch))
        except GitHubError as error:
            if error.status not in (403, 404):
                raise
            # An old server has no rulesets, and nor has a private repository on the free plan.
            is_complete &= error.status == 404 or "Upgrade to GitHub" in error.message
    return Required(contexts, is_complete)


def _of_rulesets(pulls: Pulls, branch: str) -> list[Context]:
    """PyGithub has no call for the rules that are in force on one branch."""
    repo = pulls.github_repo
    pages = PaginatedList(Ruleset, repo.requester, f"{repo.url}/rules/branches/{quote(branch)}", None)
    found = [rule.parameters for rule in pulls.api.read_all(pages, _Rule) if rule.parameters]
    checks = [check.as_context() for each in found for check in each.required_status_checks]
    return checks + [workflow_context(workflow.path) for each in found for workflow in each.workflows]


def _of_protection(pulls: Pulls, branch: str) -> list[Context]:
    """From the branch itself, since only an administrator may ask for its protection."""
    found = pulls.api.send(lambda: as_struct(pulls.github_repo.get_branch(branch), _Branch))
    required = found.protection.required_status_checks
    if required is None or required.enforcement_level == "off":
        return []
    return [check.as_context() for check in required.checks] or list(map(Context, required.contexts))
