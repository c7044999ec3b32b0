"""Creates tasks, each with its own copy of the settings. Nothing here calls a model."""

import os
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from rolemux.config.files import PROJECT_FILE_NAME
from rolemux.config.schema import Config
from rolemux.engine.confinement import require_sandbox
from rolemux.engine.driver import require_providers
from rolemux.engine.inputs import accept_attachments, gathered
from rolemux.engine.review_config import config_for_review
from rolemux.errors import EXIT_FAILED, RoleMuxError
from rolemux.gitstore import refs
from rolemux.gitstore.local_record import Line, LocalRecord, write_local
from rolemux.gitstore.snapshots import edited_submodules, read_status
from rolemux.gitstore.staging import uncommitted_paths
from rolemux.outcome import Advisory
from rolemux.providers.registry import check_provider, installed_clis
from rolemux.tasks.children import integration_task, unit_task
from rolemux.tasks.digests import digest
from rolemux.tasks.family import Family
from rolemux.tasks.ids import INTEGRATION, child_id, chosen_id, slug_of
from rolemux.tasks.inputs import Issue
from rolemux.tasks.roles import ROLES, Profile, Role, Settings, dashed
from rolemux.tasks.scope import WHOLE_REPOSITORY, split_scope
from rolemux.tasks.task import Due, Kind, PlanKind, QuickKind, ReviewKind, Task, Work, with_checks, with_work
from rolemux.text import listed
from rolemux.tree.line import keep_line
from rolemux.tree.line_edits import note_unit_start
from rolemux.tree.others_code import fewer_rights, is_others_base
from rolemux.tree.oversize import too_large_halt
from rolemux.tree.place import commit_named, is_mirrored, line_here, require_here, require_trusted
from rolemux.tree.recorded import began_on, has_landed, inspect_records, recorded_change
from rolemux.tree.restoring import for_review, mirrored_line, worktree_line
from rolemux.tree.scope_entries import checked_scope
from rolemux.tree.untracked_secrets import code_with_keys, secrets_among
from rolemux.tree.worktree import require_worktree_settings
from rolemux.workspace.privacy import persons_text, shell_commands
from rolemux.workspace.workspace import Workspace, new_mark, timestamp

_SETTINGS_OF_EVERY_TASK = (
    "panel",
    "review_max_rounds",
    "task_max_tokens",
    "check_timeout_seconds",
    "evidence.seconds",
    "wait_on_limit_seconds",
    "max_parallel",
    "pxpipe",
    "sign",
)


def start_task(
    workspace: Workspace,
    text: str,
    *,
    scope: str | None,
    quick: bool = False,
    checks: Sequence[str] = (),
    generate: Sequence[str] = (),
    task_id: str | None = None,
    worktree: bool | None = None,
    base: str | None = None,
    issue: tuple[Issue, str] | None = None,
    attach: Sequence[str] = (),
    rivals: Sequence[Profile] = (),
    terms: Sequence[Callable[[Task], Task]] = (),
) -> Task:
    """Records a quick task if there is a scope, else a plan. With `quick`, no scope means every file.

    `terms` change the task before its first record, so that no kill can leave it without them.
    """
    commit, beneath = _worktree_base(workspace, worktree, base)
    is_plan = scope is None and not quick
    inputs, contents = gathered(workspace, issue, attach)
    if inputs.issue and not text:
        text = f"Resolve issue {inputs.issue.number}"
    text = persons_text(workspace, text, "task")
    entries = () if scope is None else checked_scope(workspace, split_scope(scope))
    workspace.config.require("checks")
    if is_plan:
        task = replace(new_task(workspace, PlanKind(), text, task_id, ROLES), phase="planning")
    else:
        task = new_task(workspace, QuickKind(), text, task_id, ROLES[2:])
        task = replace(task, phase="implementing", scope=entries or WHOLE_REPOSITORY)
    task = with_checks(
        replace(task, due=Due("start"), inputs=inputs),
        commands=shell_commands(workspace, [*checks, *workspace.config.values.checks]),
        generators=shell_commands(workspace, generate),
    )
    require_sandbox(workspace, task)
    for term in terms:
        task = term(task)
    accept_attachments(workspace, task, contents, rivals)
    if commit:
        return settle_in_worktree(workspace, with_work(task, stacked_on=beneath), commit, is_chosen=True)
    require_worktree_settings(workspace, task)
    return settle_in(workspace, task, mirrored_line(workspace, task.id))


def settle_in_worktree(workspace: Workspace, task: Task, commit: str, *, is_chosen: bool = False) -> Task:
    """Records a new `--worktree` task on `commit`. The worktree is built when it is first needed.

    The commit `is_chosen` for this task, or else handed on by an earlier one.
    """
    require_worktree_settings(workspace, task)
    task = with_work(task, base_commit=commit)
    line = worktree_line(workspace, task, task.id, commit)
    if is_chosen:
        line = replace(line, on_others_code=is_others_base(workspace, task, commit))
    return settle_in(workspace, task, line)


def about_the_base(workspace: Workspace, task: Task) -> list[Advisory]:
    """What a new task goes without."""
    return [
        *fewer_rights(workspace, task),
        *_edits_left_out(workspace, task),
        *_keys_left_out(workspace, task),
    ]


def _keys_left_out(workspace: Workspace, task: Task) -> list[Advisory]:
    """Unlike a secret file, code is missed by roles and checks."""
    line = line_here(workspace, task)
    if not (line and line.mirror and (paths := code_with_keys(workspace.repo.root, line.mirror.left_out))):
        return []
    message = f"These hold a key, so the task lacks them until you `git add` them: {listed(sorted(paths))}"
    return [Advisory("LEFT_OUT", message)]


def _edits_left_out(workspace: Workspace, task: Task) -> list[Advisory]:
    if not task.work.base_commit:
        return []
    # The settings are read from the checkout, so those are not left out.
    paths = [path for path in uncommitted_paths(workspace.repo) if path != PROJECT_FILE_NAME]
    if not paths:
        return []
    start = task.work.base_commit[:12]
    message = f"The worktree starts from {start}, without your uncommitted edits: {listed(paths)}"
    return [Advisory("EDITS_LEFT_OUT", message)]


def _worktree_base(
    workspace: Workspace, worktree: bool | None, base: str | None
) -> tuple[str | None, str | None]:
    """The commit of a `--worktree` task, and any task that it is stacked on. A mirrored task has neither."""
    if worktree is False and base is not None:
        raise RoleMuxError("USAGE", "--from needs a worktree. Leave out --no-worktree.")
    if worktree is False and workspace.repo.task_id:
        message = f"This is the worktree of {workspace.repo.task_id}. Start the task in your own checkout."
        raise RoleMuxError("USAGE", message)
    if worktree is None:
        workspace.config.require("worktree.default")
        worktree = (
            base is not None or bool(workspace.repo.task_id) or workspace.config.values.worktree.default
        )
    if not worktree:
        return None, None
    if base and not workspace.repo.commit_id(base) and workspace.tasks.tip(base):
        return _on_top_of(workspace, workspace.family(base))
    return commit_named(workspace, base, "--from"), None


def _on_top_of(workspace: Workspace, beneath: Family) -> tuple[str, str | None]:
    """Where a task starts that builds on another's change."""
    repo, root, head = workspace.repo, beneath.root, workspace.checkout.repo.commit_id("HEAD")
    require_trusted(workspace, *beneath.members)
    inspect_records(workspace, beneath)
    if head and has_landed(repo, beneath, head):
        return head, None
    if root.phase == "abandoned" or not recorded_change(repo, beneath, root):
        why = "was abandoned" if root.phase == "abandoned" else "has no change yet"
        raise RoleMuxError("USAGE", f"--from {root.id}: that task {why}. See `rolemux status {root.id}`.")
    if head and is_mirrored(workspace, root):
        return head, root.id
    return began_on(workspace, beneath), root.id


def start_review(workspace: Workspace, base: str | None, task_id: str | None, *, fix: bool) -> Task:
    repo = workspace.repo
    commit = head = repo.commit_id("HEAD")
    if base is not None:
        if (commit := repo.commit_id(base)) is None:
            raise RoleMuxError(
                "USAGE", f"--base {base!r} names no commit. Give a branch, a tag or a commit id."
            )
        commit = (head and repo.merge_base(commit, head)) or commit
    if commit != head:
        workspace.config = config_for_review(repo, commit)
    what = f"everything since {base}" if base else "the uncommitted changes"
    needed: list[Role] = ["implementer", "code_reviewer"] if fix else ["code_reviewer"]
    text = f"Review {what}. No task was given, so judge the change by its evident purpose."
    task = new_task(workspace, ReviewKind(may_fix=fix, base=base), text, task_id, needed, name="review")
    task = replace(task, scope=WHOLE_REPOSITORY, work=Work(baseline_fixed=True))
    require_worktree_settings(workspace, task)
    line = for_review(repo, mirrored_line(workspace, task.id), commit)
    assert line.mirror
    secrets = secrets_among(repo.root, line.mirror.left_out) & read_status(repo, repo.root).untracked
    too_large = [path for path in line.mirror.left_out if path not in secrets]
    if halt := too_large_halt(dict.fromkeys(too_large, repo.root)):
        raise RoleMuxError(halt.code, halt.message, exit_code=EXIT_FAILED)
    if line.start == repo.tree_id(line.tip):
        message = (
            f"There is nothing to review in {what}. Make a change, or name an earlier commit with --base."
        )
        if secrets:
            message += f" Secret files stay out until you `git add` them: {listed(sorted(secrets))}"
        if submodules := edited_submodules(repo.root):
            message = f"Only the submodule {listed(submodules)} has edits. Run `rolemux review` inside it."
        raise RoleMuxError("NOTHING_TO_REVIEW", message)
    return settle_in(workspace, task, line)


def start_unit(workspace: Workspace, plan_id: str, unit_id: str) -> Task:
    """Records a plan's unit as a task of its own. Starting it again changes nothing."""
    family = workspace.family(plan_id)
    require_here(workspace, family.root)
    if unit_id != INTEGRATION and unit_id in family.children:
        return family.children[unit_id]
    task = unit_task(family, unit_id, new_mark(), timestamp())
    checked_scope(workspace, task.scope)
    note_unit_start(workspace, family.root, task.id)
    with refs.writing(workspace.repo):
        # The plan may have been reopened, or the unit started, meanwhile.
        if workspace.tasks.load(plan_id) != family.root or workspace.tasks.tip(task.id):
            return start_unit(workspace, plan_id, unit_id)
        return settle_in(workspace, task, None)


def start_integration(workspace: Workspace, plan_id: str) -> Task:
    with refs.writing(workspace.repo):
        if started := workspace.tasks.find(child_id(plan_id, INTEGRATION)):
            return started
        family = workspace.family(plan_id)
        task = integration_task(family, new_mark(), timestamp())
        for member in (family.root, *family.started_units):
            require_here(workspace, member)
        require_providers(workspace, task)
        return settle_in(workspace, task, None)


def project_profiles(config: Config, task: Task) -> list[Advisory]:
    """An advisory that names the models that the repository's own file chose, if it chose any."""
    file = config.project_file
    if file is None:
        return []
    chosen = []
    for role, profile in task.settings.profiles.items():
        if config.origins.get(f"profiles.{config.configured_role(role)}") == file:
            chosen.append(f"{dashed(role)} {profile.with_fallbacks}")
    if config.origins.get("panel") == file:
        chosen.append("panel " + " + ".join(member.with_fallbacks for member in task.settings.panel))
    if not chosen:
        return []
    return [Advisory("PROJECT_PROFILES", f"From {file.name}: {', '.join(chosen)}.")]


def new_id(text: str) -> str:
    return f"{slug_of(text)}-{os.urandom(3).hex()}"


def new_task(
    workspace: Workspace, kind: Kind, text: str, task_id: str | None, needed: Sequence[Role], name: str = ""
) -> Task:
    workspace.confinement()
    return Task(
        id=new_id(name or text) if task_id is None else chosen_id(task_id),
        kind=kind,
        phase="code_review",
        text=text,
        created_at=timestamp(),
        home=new_mark(),
        settings=_settings(workspace.config, needed),
    )


def _settings(config: Config, needed: Sequence[Role]) -> Settings:
    roles = [role for role in ROLES if role in needed or role == "implementer"]
    config.require(*_SETTINGS_OF_EVERY_TASK)
    for role in needed:
        config.require_role(role)
    profiles = {}
    for role in roles:
        if profile := config.profile(role):
            profiles[role] = profile
    if missing := [role for role in needed if role not in profiles]:
        raise _no_profile(missing)
    keyed = [(f"profiles.{config.configured_role(role)}", profile) for role, profile in profiles.items()]
    for member in config.values.panel:
        keyed.append(("panel", member))
    for key, profile in keyed:
        for each in (profile, *profile.fallback_profiles):
            check_provider(each.provider, config, where=f"{config.origins[key]}: in {key}, ")
    return Settings(
        profiles=profiles,
        panel=config.values.panel,
        budgets={role: config.budget(role) for role in roles},
        review_max_rounds=config.values.review_max_rounds,
        task_max_tokens=config.values.task_max_tokens,
        check_timeout_seconds=config.values.check_timeout_seconds,
        wait_on_limit_seconds=config.values.wait_on_limit_seconds,
    )


def _no_profile(missing: Sequence[Role]) -> RoleMuxError:
    from rolemux.providers.at_hand import usual_model

    roles = list(dict.fromkeys("reviewer" if role.endswith("reviewer") else role for role in missing))
    found = installed_clis()
    runners = found or ["claude", "codex"]
    lines = []
    for role in roles:
        runner = runners[0]
        if role == "reviewer" and len(runners) > 1:
            runner = runners[1]
        model = usual_model(runner) or "MODEL"
        lines.append(f"  rolemux configure --global --role {role} --runner {runner} --model {model}")
    where = f"Found on PATH: {', '.join(found)}." if found else "No agent CLI is on PATH; install one first."
    message = f"No model is configured for: {', '.join(roles)}. {where} Run `rolemux init`, or:"
    return RoleMuxError("BAD_CONFIG", "\n".join([message, *lines]))


def settle_in(workspace: Workspace, task: Task, line: Line | None) -> Task:
    """Records a new task with its line. A plan's units and its integration share the plan's.

    The local record comes first: without a task it is harmless, while a task without it is a stranger.
    """
    trusted, words = (digest(task.instructions),), tuple(sorted(task.words))
    local = LocalRecord(home=task.home, trusted=trusted, trusted_words=words, line=line)
    subject = f"Start the {task.kind.name} task: {task.unit.objective if task.unit else task.text}"
    if line and not workspace.tasks.tip(task.id):
        keep_line(workspace.repo, task.id, line)
    with refs.writing(workspace.repo):
        if workspace.tasks.tip(task.id):
            raise workspace.tasks.id_taken(task.id)
        write_local(workspace.repo, task.id, local)
        workspace.tasks.create(task, subject)
    return task
