"""`doctor`: looks at everything that a task depends on. Unless it is `live`, it calls no model."""

import re
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec import Struct, structs

from rolemux.commands.terminal import host_sandbox
from rolemux.commands.terminal.host_sandbox import ALLOW_CODEX
from rolemux.config import files
from rolemux.config.disk import checkout_root, shortened
from rolemux.config.schema import CONFIG_ROLES, Config
from rolemux.errors import RoleMuxError
from rolemux.github.access import github_status
from rolemux.gitstore.git import git
from rolemux.gitstore.repository import Repository
from rolemux.hosts.check import Check, Status
from rolemux.hosts.skill import codex_rule, skill_files
from rolemux.outcome import Outcome
from rolemux.providers.agent_cli import AgentCli
from rolemux.providers.catalog import (
    doubt_about,
    fallbacks_in_use,
    is_api,
    profiles_in_use,
    providers_in_roles,
)
from rolemux.providers.protocol import Provider
from rolemux.providers.registry import installed_clis, open_provider
from rolemux.sandbox.choosing import Choice, choose_sandbox
from rolemux.sandbox.vendor_rules import unreadable_settings
from rolemux.tasks.roles import ROLES, dashed
from rolemux.tasks.task import FINAL
from rolemux.text import counted, listed, megabytes
from rolemux.tree.disk_use import disk_use
from rolemux.workspace.grants import grants_file, read_grants
from rolemux.workspace.workspace import Workspace

_OLDEST_GIT = (2, 39)
_BILLING = {"subscription": "bills a subscription", "api_key": "bills an API key", "local": "local, no bill"}
_STATES = {
    "signed_out": "signed out",
    "missing": "not installed",
    "unreachable": "does not answer",
    "too_old": "too old",
}


class Checked(Check, frozen=True, kw_only=True):
    ok: bool


class Checkup(Struct, frozen=True):
    ready: bool
    checks: list[Checked]


def check_up(folder: Path, *, live: bool = False) -> Outcome[Checkup]:
    try:
        config = files.load_config(folder)
        settings = [_files(folder), _trust(config), *_roles(config)]
    except RoleMuxError as error:
        config = Config()
        settings = [Check("config", "failed", "cannot be used", error.message)]
    in_use = [*providers_in_roles(config), *(each.provider for each in fallbacks_in_use(config))]
    # An API is asked only if it is in use, and nothing is asked while the settings are unknown.
    others = [name for name in (*installed_clis(), *config.provider_names) if not is_api(name, config)]
    names = [] if settings[0].status == "failed" else list(dict.fromkeys([*in_use, *others]))
    sandbox, choice = _sandbox(config)
    with ThreadPoolExecutor(len(names) + 1) as pool:
        providers = [pool.submit(_provider, name, config, folder, choice) for name in names]
        github = pool.submit(_github, folder, config)
        local = [_git(folder), _repository(folder), *_worktrees(folder), sandbox]
        local += [*_grants(folder), *_deny_rules(folder), *settings]
        asked = []
        for provider in providers:
            asked += provider.result()
        checks = [*local, *asked, *_skills(folder), github.result(), _pxpipe(config)]
    if live:
        from rolemux.hosts.live import live_checks

        checks += live_checks(config, {check.name for check in checks if check.status == "failed"})
    rows = [Checked(**structs.asdict(check), ok=check.status != "failed") for check in checks]
    return Outcome(Checkup(all(row.ok for row in rows), rows))


def _git(folder: Path) -> Check:
    try:
        version = git(folder, "--version").decode(errors="replace").strip().removeprefix("git version ")
    except RoleMuxError as error:
        return Check("git", "failed", "cannot be run", error.message)
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
        remedy = f"Install git {'.'.join(map(str, _OLDEST_GIT))} or newer."
        return Check("git", "failed", f"{version} is too old", remedy, version)
    return Check("git", "ok", version, version=version)


def _repository(folder: Path) -> Check:
    try:
        return Check("repository", "ok", str(Repository(folder).root))
    except RoleMuxError as error:
        return Check("repository", "failed", "none that RoleMux can use", error.message)


def _sandbox(config: Config) -> tuple[Check, Choice | None]:
    if folders := host_sandbox.forbidden_folders():
        return Check("sandbox", "failed", host_sandbox.described(folders), host_sandbox.REMEDY), None
    try:
        choice = choose_sandbox(config, afresh=True)
    except RoleMuxError as error:
        return Check("sandbox", "failed", "no task can start", error.message), None
    return _sandbox_check(choice, config), choice


def _sandbox_check(choice: Choice, config: Config) -> Check:
    if choice.unavailable:
        if config.values.worktree.setup or (config.values.checks and choice.confines_checks):
            return Check("sandbox", "failed", "none, so this project's commands cannot run", choice.remedy)
        return Check("sandbox", "warning", "none, so roles have no shell", choice.remedy)
    found = choice.for_commands
    if found is None or not found.confines:
        remedy = 'Outside a container, remove `mode = "off"` from [sandbox].'
        return Check("sandbox", "warning", "off: a model's code runs with your rights", remedy)
    facts = [f"{found.kind} passed its self-test"]
    if choice.sandbox is None:
        facts.append("roles have no shell")
    if found.network:
        facts.append("the network is open")
    elif opened := [*(f"port {port}" for port in found.ports), *found.hosts]:
        facts.append(f"no network but {listed(opened)}")
    else:
        facts.append("no network")
    facts.append("checks run inside it" if choice.confines_checks else "checks run outside it")
    if found.shortcomings:
        remedy = f"Commands cannot use {listed(found.shortcomings)} inside it. Please report that as a bug."
        return Check("sandbox", "warning", "; ".join(facts), remedy)
    return Check("sandbox", "ok", "; ".join(facts))


def _grants(folder: Path) -> Iterator[Check]:
    try:
        repo = Repository(folder)
    except RoleMuxError:
        return
    try:
        grants = read_grants(repo)
    except RoleMuxError as error:
        yield Check("grants", "failed", "cannot be read", error.message)
        return
    if opened := [*grants.hosts, *(f"port {port}" for port in grants.ports), *grants.readable]:
        yield Check("grants", "ok", ", ".join(opened), caveat=f"To take one back, edit {grants_file(repo)}.")


def _deny_rules(folder: Path) -> Iterator[Check]:
    for advisory in unreadable_settings(checkout_root(folder) or folder):
        yield Check("deny rules", "failed", "cannot be read, so no role can start", advisory.message)


def _worktrees(folder: Path) -> Iterator[Check]:
    try:
        workspace = Workspace(folder)
    except RoleMuxError:
        return
    sizes = {}
    for name in workspace.tasks.ids():
        if size := disk_use(workspace, name):
            sizes[name] = size
    if not sizes:
        return
    detail = f"{counted(len(sizes), 'worktree')}, {megabytes(sum(sizes.values()))}"
    finished = [each.root.id for each in workspace.families([], *sizes) if each.root.phase in FINAL]
    if finished:
        remedy = "`rolemux commit` lands an approved one, and `rolemux prune` removes the others."
        yield Check("worktrees", "warning", f"{detail}; finished: {listed(finished)}", remedy)
    else:
        yield Check("worktrees", "ok", detail)


def _files(folder: Path) -> Check:
    if (named := files.named_file()) and not named.exists():
        remedy = "Correct or unset ROLEMUX_CONFIG, or create the file with `rolemux configure`."
        return Check("config", "warning", f"{named} does not exist", remedy)
    found = [shortened(file) for file in files.config_files(folder) if file.exists()]
    return Check("config", "ok", ", ".join(found) or "no file yet")


def _trust(config: Config) -> Check:
    if config.untrusted:
        detail = f"{config.project_file} sets {', '.join(sorted(config.untrusted))}"
        return Check("trust", "failed", detail, "Run `rolemux trust` to see the values and confirm them.")
    return Check("trust", "ok", "nothing waits for trust")


def _roles(config: Config) -> Iterator[Check]:
    for role in CONFIG_ROLES:
        name, profile = dashed(role), config.profile(role)
        if profile and (role in ROLES or (role != "reviewer" and role in config.values.profiles)):
            yield Check(name, "ok", " ".join(filter(None, (profile.label, profile.effort, profile.speed))))
        elif role in ROLES:
            remedy = f"Run `rolemux configure --role {'reviewer' if 'reviewer' in role else name}`."
            if role in ("planner", "plan_reviewer"):
                yield Check(name, "warning", "no model, so every task needs --scope", remedy)
            else:
                yield Check(name, "failed", "no model", remedy)


def _provider(name: str, config: Config, folder: Path, choice: Choice | None) -> list[Check]:
    fills_a_role = name in providers_in_roles(config)
    is_a_fallback = any(each.provider == name for each in fallbacks_in_use(config))
    trouble: Status = "failed" if fills_a_role else "warning"
    try:
        provider = open_provider(name, config)
        auth = provider.auth()
    except RoleMuxError as error:
        return [Check(name, trouble, "not asked", error.message)]
    ready = auth.state == "ready"
    state = _BILLING.get(auth.billing, "ready, billing unknown") if ready else _STATES[auth.state]
    billing = auth.billing if ready else ""
    if fills_a_role:
        use = ""
    elif is_a_fallback:
        use = "a fallback"
    else:
        use = "fills no role"
    detail = ", ".join(filter(None, (auth.version, state, use)))
    cli = provider if isinstance(provider, AgentCli) else None
    caveat = auth.caveat
    if cli:
        caveat += f" {cli.vendor.untested(auth.version)}"
    caveat = caveat.strip()
    checks = [Check(name, "ok" if ready else trouble, detail, auth.remedy, auth.version, billing, caveat)]
    if ready and (fills_a_role or is_a_fallback):
        if cli and choice:
            checks += _confinement(cli, choice, trouble)
        if cli and (root := checkout_root(folder)):
            checks += _in_this_repository(cli, root, trouble)
        checks += _models(name, provider, config, billing)
    return checks


def _confinement(cli: AgentCli, choice: Choice, trouble: Status) -> Iterator[Check]:
    try:
        cli.require_confinement(choice.sandbox, choice.remedy)
    except RoleMuxError as error:
        yield Check(f"{cli.name} shell", trouble, "cannot be confined here", error.message)


def _in_this_repository(cli: AgentCli, root: Path, trouble: Status) -> Iterator[Check]:
    """A live turn would not show these, since it runs in a repository of its own."""
    if objection := cli.objection(root) or cli.unchosen_endpoint(root):
        yield Check(f"{cli.name} here", trouble, "cannot start in this repository", objection)


def _models(name: str, provider: Provider, config: Config, billing: str) -> Iterator[Check]:
    if name == "gemini":
        return  # It takes any name, and lists only a few.
    try:
        offered = provider.models()
    except RoleMuxError:
        return
    profiles = [*profiles_in_use(config), *fallbacks_in_use(config)]
    for profile in {each.model: each for each in profiles if each.provider == name}.values():
        if doubt := doubt_about(profile, offered, config, subscribed=billing == "subscription"):
            remedy = (
                f"`rolemux models --runner {name}` lists others, and `rolemux doctor --live` tries this one."
            )
            yield Check(profile.label, "warning", doubt, remedy)


def _skills(folder: Path) -> Iterator[Check]:
    root = checkout_root(folder)
    files_by_flag = {"--global": skill_files(None)}
    if root:
        files_by_flag["--project"] = skill_files(root)
    found = []
    for flag, every in files_by_flag.items():
        found += [(flag, file) for file in every if file.state() != "missing"]
    for flag, file in found:
        name, where = f"skill for {', '.join(file.hosts)}", shortened(file.path)
        install = f"rolemux install {flag} --hosts {','.join(file.hosts)}"
        match file.state():
            case "current":
                yield Check(name, "ok", where)
            case "stale":
                yield Check(name, "warning", f"stale: {where}", f"Run `{install}`.")
            case "edited":
                yield Check(name, "warning", f"edited: {where}", f"To replace it: `{install} --force`.")
    if not found:
        remedy = "To use RoleMux from a coding agent, run `rolemux install --global --hosts all`."
        yield Check("skill", "warning", "not installed", remedy)
    has_codex = "codex" in installed_clis() and any("codex" in file.hosts for _, file in found)
    if has_codex and codex_rule().state() == "missing":
        yield Check("codex rule", "warning", "Codex's sandbox would stop RoleMux", f"Run `{ALLOW_CODEX}`.")


def _github(folder: Path, config: Config) -> Check:
    try:
        status = github_status(Repository(folder), config)
    except RoleMuxError:
        return Check("github", "warning", "not checked", "Mend the failures above.")
    if status.remedy:
        return Check("github", "warning", "not set up; only issues and pull requests need it", status.remedy)
    return Check(
        "github", "ok", f"{status.host}/{status.repository}, with a token from {status.token_source}"
    )


def _pxpipe(config: Config) -> Check:
    if not (program := shutil.which("pxpipe")):
        return Check("pxpipe", "ok", "not installed, so turns go direct")
    use = "may turn bulky text into images" if config.values.pxpipe else "is turned off"
    return Check("pxpipe", "ok", f"{program} {use}")
