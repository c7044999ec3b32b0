"""Turns what the sandbox withheld into one question, and a yes into a grant for the repository."""

import os
import re
from pathlib import PurePath

from msgspec.structs import replace

from rolemux.engine.confinement import sandbox_for_commands, sandbox_for_roles
from rolemux.engine.operation import Operation
from rolemux.errors import RoleMuxError
from rolemux.gitstore import survey
from rolemux.process.folders import make_folder
from rolemux.sandbox import offers
from rolemux.sandbox.openings import Openings, split_host
from rolemux.sandbox.package_managers import Install, read_install
from rolemux.sandbox.policy import Sandbox
from rolemux.sandbox.shell import run_confined
from rolemux.sandbox.vendor_rules import is_forbidden_to_run
from rolemux.tasks import access
from rolemux.tasks.amendments import access_granted
from rolemux.tasks.needs import Needs
from rolemux.tasks.scope import Scope
from rolemux.tasks.task import Asking, Task
from rolemux.text import listed, one_line
from rolemux.workspace.grants import Grants, add_grants
from rolemux.workspace.outputs import saved_output
from rolemux.workspace.workspace import Workspace

_BLAMING_THE_PROXY = re.compile(r"RoleMux's sandbox|\b403\b|proxy|tunnel", re.IGNORECASE)
_SECONDS_TO_REHEARSE = 20


def question_about_refused_hosts(operation: Operation) -> Asking | None:
    """The question for a command that has failed by the proxy's refusal, which no implementer could mend.

    Tools also call home in passing, so a check must complain of the refusal itself.
    """
    task, run = operation.task, operation.task.failed_check
    if not (run and task.due and task.due.kind == "check"):
        return None
    hosts = refused_hosts(operation)
    if not hosts:
        return None
    printed = saved_output(operation.workspace, task.id, "check", run.command) or ""
    printed = printed.rpartition(access.KEPT_FROM)[0]
    complains = _BLAMING_THE_PROXY.search(printed) or any(host.split(":")[0] in printed for host in hosts)
    if not (complains or run.command in task.checks.generators):
        return None
    return access.asked_for_hosts(f"`{one_line(run.command, 200)}` fails.", hosts)


def refused_hosts(operation: Operation) -> tuple[str, ...]:
    """The hosts that the failed command asked for in vain, and that the person has not turned down."""
    task, run = operation.task, operation.task.failed_check
    hosts = operation.refused_hosts.get(run.command, ()) if run else ()
    return access.offerable(host for host in hosts if not access.was_declined(task, host))


def with_only_offers(operation: Operation, asking: Asking) -> Asking:
    """A role's question, asking only for what may be offered and is not open yet."""
    if asking.needs is None:
        return asking
    checkout = operation.workspace.checkout.repo.root
    paths = {entry: offers.offerable_path(checkout, entry) for entry in asking.needs.readable}
    ports = tuple(filter(offers.is_offerable_port, asking.needs.ports))
    needs = replace(asking.needs, ports=ports, readable=tuple(dict.fromkeys(filter(None, paths.values()))))
    wanted = _hosts_wanted_by(operation, needs.commands)
    hosts = access.offerable(dict.fromkeys([*refused_hosts(operation), *wanted]))
    needs = _not_yet_open(operation, _with_whole_installs(operation, replace(needs, hosts=hosts)))
    left_out = [one_line(entry, 200) for entry, offer in paths.items() if offer is None]
    left_out += [f"port {port}" for port in asking.needs.ports if port not in ports]
    question = asking.question
    if left_out:
        question += (
            f"\n\nA yes does not open {listed(left_out)}. RoleMux offers no key or socket, no folder that "
            "holds one, and no path that is missing or tracked."
        )
    return Asking(question, None if needs == Needs() else needs)


def _with_whole_installs(operation: Operation, needs: Needs) -> Needs:
    """`needs` with all that its installs take: their files, a run now, and a generator that keeps them."""
    task = operation.task
    installs = {command: install for command in needs.commands if (install := read_install(command))}
    if task.is_plan or not installs:
        return needs
    paths, run_now = list(needs.paths), []
    for command, install in installs.items():
        paths += _files_lacking(operation, install, needs.paths)
        run_now += [command, install.lasting]
    generators = (installs[each].lasting if each in installs else each for each in needs.commands)
    return replace(
        needs,
        paths=tuple(dict.fromkeys(paths)),
        commands=tuple(each for each in dict.fromkeys(generators) if each not in task.checks.generators),
        run_now=tuple(dict.fromkeys(run_now)),
    )


def _files_lacking(operation: Operation, install: Install, asked: tuple[str, ...]) -> list[str]:
    """The manifest and lock files that the install rewrites, and that no scope or question has yet."""
    workspace, task, folder = operation.workspace, operation.task, PurePath(os.path.normpath(install.folder))
    files = [str(each / name) for each in (folder, *folder.parents) for name in install.locks]
    # In a workspace, the manifest that the implementer names may lie in another folder.
    if install.manifest and install.manifest not in map(os.path.basename, asked):
        files.insert(0, str(folder / install.manifest))
    sandbox = sandbox_for_commands(workspace, task)
    taken = Scope((*task.scope, *asked, *(sandbox.others if sandbox else ())))
    present = set(survey.unignored_files(workspace.repo.root))
    return [file for file in files if file in present and not taken.covers(file)]


def _hosts_wanted_by(operation: Operation, commands: tuple[str, ...]) -> list[str]:
    """The closed hosts that these commands would need as generators, so that one question can name both.

    Nobody has granted the commands yet, so each is tried with less than the implementer's own shell has.
    """
    workspace, task, root = operation.workspace, operation.task, operation.workspace.repo.root
    sandbox = sandbox_for_roles(workspace, task)
    if not commands or task.is_plan or sandbox is None or not sandbox.confines or sandbox.network:
        return []
    wanted: list[str] = []
    for command in commands:
        if is_forbidden_to_run(task.profile(task.author).provider, root, command):
            continue
        workspace.announce(task.id, f"Try offline, to learn which hosts it needs: {one_line(command, 200)}")
        refused, install = _hosts_missed_by(operation, sandbox, command), read_install(command)
        # An install has nothing to download while the manifest lacks the new package.
        if not refused and install and install.probe:
            refused = _hosts_missed_by(operation, sandbox, install.probe)
        if refused:
            wanted += [*refused, *offers.hosts_in_lock_files(root), *offers.cargos_download_hosts(refused)]
    opened = Openings(sandbox.ports, (*sandbox.hosts, *sandbox.setup_hosts))
    closed = []
    for host in wanted:
        name, port = split_host(host)
        if not opened.allows(name, port or 443) and not access.was_declined(task, host):
            closed.append(host)
    return closed


def _hosts_missed_by(operation: Operation, sandbox: Sandbox, command: str) -> tuple[str, ...]:
    """Tries `command` with no host open. Returns those that it asked for, unless it did without them."""
    scratch = operation.workspace.folder(operation.task.id) / "rehearsal"
    make_folder(scratch)
    done = run_confined(
        replace(sandbox, seconds=0),
        "rehearsal",
        command,
        root=operation.workspace.repo.root,
        scratch=scratch,
        timeout=_SECONDS_TO_REHEARSE,
        stop=operation.stop,
    )
    return done.refused_hosts if done.exit_code or done.timed_out else ()


def missed_by_a_check(operation: Operation, output: str) -> Needs:
    """What the sandbox may have withheld from a check that printed `output` without the task's change."""
    workspace = operation.workspace
    checkout, tree = workspace.checkout.repo.root, workspace.repo.root
    paths = offers.missed_paths(checkout, tree, output)
    needs = _not_yet_open(
        operation, Needs(ports=tuple(offers.missed_ports(checkout, tree, output, paths)), readable=(*paths,))
    )
    if all(access.was_declined(operation.task, name) for name in needs.access):
        return Needs()
    return needs


def _not_yet_open(operation: Operation, needs: Needs) -> Needs:
    sandbox = sandbox_for_commands(operation.workspace, operation.task)
    if sandbox is None or not sandbox.confines or sandbox.runs_others_code:
        return replace(needs, hosts=(), ports=(), readable=())
    return replace(
        needs,
        ports=tuple(port for port in needs.ports if port not in sandbox.ports and not sandbox.network),
        readable=tuple(path for path in needs.readable if path not in sandbox.readable),
    )


def grant_access(workspace: Workspace, task: Task, answer: str) -> Task:
    """Stores the access that the open question asks for. Returns the task as it goes on after that yes."""
    assert task.needs
    needs, checkout = task.needs, workspace.checkout.repo.root
    # The question may have come from another clone, or a path may have become a link since.
    unfit = [path for path in needs.readable if offers.offerable_path(checkout, path) != path]
    unfit += [f"port {port}" for port in needs.ports if not offers.is_offerable_port(port)]
    unfit += [host for host in needs.hosts if not access.offerable([host])]
    if unfit:
        message = f"Nothing was granted, since {listed(unfit)} cannot be opened here. Answer in words."
        raise RoleMuxError("USAGE", message)
    add_grants(workspace.repo, Grants(needs.hosts, needs.ports, needs.readable))
    return access_granted(task, answer)
