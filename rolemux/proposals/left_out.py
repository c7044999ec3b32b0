"""Finds the tests that a project's CI runs and its checks may not."""

import re

from rolemux.proposals.mentions import mentions_in
from rolemux.proposals.project import Check, Folder, Project, without_repeats

_LAUNCHER = re.compile(
    r"^(\./|bash |sh |bundle exec |npx |python[\d.]* (-m )?|coverage run (-m )?|(uv|poetry|pdm|pipenv) run )+"
)
_VARIABLES = re.compile(r"""^(\w+=("[^"]*"|'[^']*'|\S*)( |$))+""")
_NAMES_TESTS = re.compile(
    r"(?<![a-z])((py|c|unit|vi|nex|go|doc|run)?test(s|sum)?|r?spec|[tn]ox|jest|mocha|karma|ginkgo|e2e|tarpaulin"
    r"|cov(er(age)?|all)?|verify)(?![a-z])|^(make|just|task|\w+ run) (ci|all)$|^rake$"
    r"|^(make|gradlew?) .*\b(check|build)\b"
    r"|^(make|just|task|poe|\w+ run|npm|pnpm|yarn) \$UNKNOWN$|(^| )poe |^mvnw?$"
)
_RUNS_NO_TESTS = re.compile(
    r"(echo|printf|export|cat|cp|mv|rm|ls|ln|mkdir|chmod|git|gh|curl|wget|tar|sed|grep|test|if|for|coverage|codecov"
    r"|find|print|raise|ruff|mypy|black|flake8|pylint|cmake"
    r"|go (mod|tool|vet)|cargo (\S+ )?(fmt|clippy|check|build))[ (]"
    r"|(?!\S*mvn)(\S+ ){1,3}(install|add|sync|upload)( |$)|\W|.* = "
)
_OPTIONS = re.compile(r" (--(group|extra|with|manifest-path) \S+|-\S+)")
# Options that change what is printed or reported, and not which tests run.
_REPORTING = re.compile(
    r" (-[vqsxBX]+|-r(?!ace)[a-zA-Z]+|--(verbose|quiet|locked|frozen|no-fail-fast|batch-mode"
    r"|output-on-failure|errors|show-version|no-transfer-progress)"
    r"|--?(cov[\w-]*|junit-?xml|durations|color|tb|timeout|count|test-dir|no-tests)(=\S*| [^-\s.]\S*)?"
    r"|--file pom\.xml|run(-script)?|--)(?= |$)"
)
# With one of these a command runs at least the tests that it runs without.
_WIDENING = re.compile(r"--(workspace|all|all-features|all-extras|all-packages|watch\w*=false)|-race")


def left_out(project: Project, checks: list[str]) -> list[Check]:
    """The commands of CI that run tests, but for those that one of `checks` plainly covers."""
    found = []
    for mention in mentions_in(project):
        if not mention.job or not _may_run_tests(mention.command):
            continue
        folder = Folder(project, mention.folder)
        if not any(_covers(check, mention.command, folder) for check in checks):
            command = re.sub(r"\$UNKNOWN|\$\{\{.*?\}\}", "…", folder.running(mention.command))
            found.append(Check(command, mention.source))
    return without_repeats(found)


def _may_run_tests(command: str) -> bool:
    """It errs towards yes, since a needless line in a note does less harm than a suite that nobody runs."""
    command = _LAUNCHER.sub("", _OPTIONS.sub("", _VARIABLES.sub("", command)))
    return bool(_NAMES_TESTS.search(command)) and not _RUNS_NO_TESTS.match(f"{command} ")


def _covers(check: str, command: str, folder: Folder) -> bool:
    way_in = folder.running("")
    if not check.startswith(way_in) or check.removeprefix(way_in).startswith("cd "):
        return False
    wanted = _words(command)
    for step in check.removeprefix(way_in).split(" && "):
        given = _words(step)
        if wanted <= given and all(map(_WIDENING.fullmatch, given - wanted)):
            return True
    return False


def _words(command: str) -> set[str]:
    """Those that may decide which tests run."""
    words = _REPORTING.sub("", _LAUNCHER.sub("", command.removeprefix("CI=true "))).split()
    return {"--workspace" if word == "--all" else word.rstrip("/") for word in words}
