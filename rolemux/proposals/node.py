"""How a JavaScript project is set up and tested."""

import re
from typing import Any

from rolemux.proposals.mentions import Mention, mentioned
from rolemux.proposals.project import Check, Folder, Suite, table
from rolemux.proposals.runners import DOES_MORE, OF_CI

MANIFESTS = ("package.json",)
_LOCKED_BY = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
LOCKS = (*_LOCKED_BY, "package-lock.json")
_SCRIPTS = ("test", "test:ci", "test-ci", "ci:test", "test:run", "tests", "test:unit", "test-unit", "unit")
_RUNNING = r"(?:(?:npm|pnpm|yarn|bun)(?: run| run-script)?|nr)"
_IN_EVERY_MEMBER = {
    "npm": "npm run {} --workspaces --if-present",
    "pnpm": "pnpm -r run {}",
    "yarn": "yarn workspaces foreach -A -t run {}",
    "bun": "bun run --filter '*' {}",
}
# What would wait for changes to files, and the argument that makes it run once.
_WATCHING = {
    r"\bng test\b(?!.*(--watch[= ]false|--no-watch))": "--watch=false",
    r"\bkarma start\b(?!.*--single-run)": "--single-run",
    r"--watchAll(?![=\w])": "--watchAll=false",
    r"--watch(?![=\w-])": "--watch=false",
}


def node_suite(folder: Folder, mentions: list[Mention]) -> Suite | None:
    package = folder.data("package.json")
    manager, scripts, members = _manager(folder, package), _scripts(package), _members(folder, package)
    checks, usual = [], []
    for name in filter(scripts.__contains__, _SCRIPTS):
        command = _once(manager, name, scripts[name])
        sources = [check.source for check in mentioned(mentions, folder, f"{_RUNNING} {name}( -.*)?")]
        if sources:
            checks.append(Check(command, sources[0]))
        else:
            usual.append(Check(command, "package.json"))
    checks = [*(checks or _cis_own_scripts(folder, manager, scripts, mentions)[:1]), *usual[:1]]
    if not checks and any("test" in _scripts(member) for member in members):
        checks.append(Check(f"CI=true {_in_every_member(folder, manager, 'test')}", "package.json"))
    if not checks:
        return None
    if build := _build(folder, manager, scripts, members):
        built = [Check(f"{build} && {check.command}", check.source) for check in checks]
        if _needs_a_build(folder, mentions, members) and "build" not in scripts.get("pretest", ""):
            checks = [built[0], *checks]
        else:
            checks.insert(1, built[0])
    if not (members or package.get("dependencies") or package.get("devDependencies")):
        return Suite(checks)
    is_installed = folder.has_installed("node_modules") or folder.has_installed(".pnp.cjs")
    return Suite(checks, [_install(folder, manager)], needs_setup=not is_installed)


def _cis_own_scripts(
    folder: Folder, manager: str, scripts: dict[str, str], mentions: list[Mention]
) -> list[Check]:
    """Those under another name, such as `test:coverage`, that run all that `test` does."""
    in_ci = [mention for mention in mentions if mention.job]
    checks = []
    for name in filter(OF_CI.fullmatch, scripts):
        script, usual = scripts[name], scripts.get("test")
        runs_the_usual = re.search(f"{_RUNNING} test( |$)", script) or (
            usual and f" {usual} " in f" {script} "
        )
        if runs_the_usual and not DOES_MORE.search(script):
            for check in mentioned(in_ci, folder, f"{_RUNNING} {name}"):
                checks.append(Check(_once(manager, name, script), check.source))
    return checks


def _manager(folder: Folder, package: dict[str, Any]) -> str:
    named = str(package.get("packageManager")).partition("@")[0]
    if named in _IN_EVERY_MEMBER:
        return named
    if folder.has("pnpm-workspace.yaml"):
        return "pnpm"
    return next((name for lock, name in _LOCKED_BY.items() if folder.has(lock)), "npm")


def _scripts(package: dict[str, Any]) -> dict[str, str]:
    """But for those that only print, such as the one that `npm init` writes."""
    scripts = {}
    for name, script in table(package, "scripts").items():
        if isinstance(script, str) and not re.fullmatch(
            r"(echo [^&;|>]*)?( *(&&|;)? *(exit \d|true))?", script
        ):
            scripts[name] = script
    return scripts


def _members(folder: Folder, package: dict[str, Any]) -> list[dict[str, Any]]:
    if not (package.get("workspaces") or "packages:" in folder.text("pnpm-workspace.yaml")):
        return []
    return [folder.data(file) for file in folder.files(r"^([^/]+/){1,3}package\.json$")]


def _run(manager: str, script: str) -> str:
    if manager == "bun" or (manager == "npm" and script != "test"):
        return f"{manager} run {script}"
    return f"{manager} {script}"


def _once(manager: str, name: str, script: str) -> str:
    """The command that runs a script and ends."""
    if re.fullmatch(r"node( [\w./*=-]+)* --watch( [\w./*=-]+)*", script):  # No argument turns that off.
        return re.sub(r" --watch(?= |$)", "", script)
    command = _run(manager, name)
    for sign, argument in _WATCHING.items():
        if re.search(sign, script):
            return f"{command} -- {argument}" if manager == "npm" else f"{command} {argument}"
    if re.search(r"\b(react-scripts|craco|react-app-rewired|rescripts|tsdx) test\b", script):
        return f"CI=true {command}"
    return command


def _in_every_member(folder: Folder, manager: str, script: str) -> str:
    if manager == "yarn" and not folder.has(".yarnrc.yml"):  # Yarn 1 fails on a member that lacks the script.
        manager = "npm"
    return _IN_EVERY_MEMBER[manager].format(script)


def _build(folder: Folder, manager: str, scripts: dict[str, str], members: list[dict[str, Any]]) -> str:
    if "build" in scripts:
        return _run(manager, "build")
    if any("build" in _scripts(member) for member in members):
        return _in_every_member(folder, manager, "build")
    return ""


def _needs_a_build(folder: Folder, mentions: list[Mention], members: list[dict[str, Any]]) -> bool:
    """Whether CI builds before it tests. Without CI: whether a member imports another's built files."""
    building, testing = set(), []
    for mention in mentions:
        if not mention.job or mention.folder != folder.path:
            continue
        if re.fullmatch(f"{_RUNNING}( -r| run)* build( -.*)?", mention.command):
            building.add(mention.job)
        elif re.match(f"{_RUNNING}( -r| run)* test", mention.command):
            testing.append(mention.job in building)
    if testing:
        return all(testing)
    imported = {name for member in members for name in table(member, "dependencies")}
    for member in members:
        entry = f"{member.get('main')} {member.get('exports')}"
        if str(member.get("name")) in imported and re.search(r"\b(dist|build|out)/", entry):
            return True
    return False


def _install(folder: Folder, manager: str) -> str:
    if manager == "npm":
        return "npm ci" if folder.has("package-lock.json") else "npm install --no-package-lock"
    if manager == "yarn" and folder.has(".yarnrc.yml"):
        return "yarn install --immutable"
    if any(map(folder.has, _LOCKED_BY)):
        return f"{manager} install --frozen-lockfile"
    return f"{manager} install"
