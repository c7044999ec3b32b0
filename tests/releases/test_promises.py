"""Today's code against what each release offered and stored."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pytest

from rolemux.config.files import load_config
from tests.releases import readings, storing
from tests.releases.interface import interface
from tests.releases.story import tell
from tests.support.formats import MOVED, as_format_2
from tests.support.project import Project
from tests.support.scripted import approve, done, write

RELEASES = sorted(file.parent for file in Path(__file__).parent.glob("*/interface.json"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
CHANGELOG = Path(__file__).parents[2] / "CHANGELOG.md"


class Break(NamedTuple):
    """Something that a release offered, and that may go."""

    last_in: str
    """The last release that offered it. What a later one offers needs a row of its own."""
    part: str
    lines: str
    """A regular expression for its lines in that part of interface.json."""
    upgrade_step: tuple[str, ...]
    """What CHANGELOG.md must say once it has gone. Nothing, if no release's docs showed it."""


BREAKS = (
    Break("0.2.0", "commands", r"rolemux run --resume", ("run --resume", "rolemux resume")),
    Break("0.2.0", "mcp_tools", r"answer \w+", ("`answer`", "`tell`")),
    Break("0.2.0", "mcp_tools", r"run resume", ("MCP", "`resume`")),
    Break("0.2.0", "json_keys", r"verify: result\.commits\[\]\.(verified|unapproved\[\]) is \w+", ()),
    Break("0.2.0", "json_keys", r"[\w-]+: result\.source is text", ()),
    Break("0.2.0", "json_keys", r"status: result\.sessions\.\w+\.directions_heard is number", ()),
)


def lost(frozen, today, place=""):
    """Where `today` lacks or differs from `frozen`. It may hold more keys."""
    if isinstance(frozen, dict) and isinstance(today, dict):
        return [each for key in frozen for each in lost(frozen[key], today.get(key), f"{place}.{key}")]
    if isinstance(frozen, list) and isinstance(today, list | tuple) and len(frozen) == len(today):
        return [each for at, item in enumerate(frozen) for each in lost(item, today[at], f"{place}[{at}]")]
    return [] if frozen == today else [f"{place}: {frozen!r} became {today!r}"]


def in_format_2(record):
    """Where each of format 1's flags is now, worked out apart from the product's migration."""
    if record["format"] > 1:
        return record
    flags = {name: record.pop(name) for name in ("halt", "question", "unfinished") if name in record}
    if "halt" in flags:
        record["state"] = {"is": "halted", **flags["halt"]}
    elif "question" in flags:
        record["state"] = {"is": "asking", "question": flags["question"]}
    elif record["phase"].endswith("_approval"):
        record["state"] = {"is": "at_gate"}
    elif flags:
        record["state"] = {"is": "idle", **flags}
    return record | {"format": 2}


def in_format_3(line):
    """What a line about a stored field says in today's names. None for one that is now the file's own."""
    field = re.match(r"task\.(\w+)(.*)", line)
    if field is None:
        return line
    name, rest = (
        field[1],
        field[2].replace(".seat ", ".role ").replace(".directions_heard ", ".guidance_sent "),
    )
    if name == "format":
        return None
    if name == "unchecked":
        return None  # A run of the checks that names no tree now says the same.
    if name == "halt":
        return f"task.state{rest}" if rest.startswith(".") else None
    if name == "unit" and not rest.startswith("."):
        return None  # Only a unit has the field, and it always has.
    return f"task.{MOVED.get(name, name)}{rest}"


def frozen_readings(release, part):
    readings = json.loads((release / "readings.json").read_text())
    for commit in readings["repository"]["verify"]:
        commit.pop("verified", None)  # `match` says the same.
    return readings[part]


def version(name):
    return tuple(map(int, name.split(".")))


def is_kept(release, part, line, today):
    if line in today[part]:
        return True
    if part != "stored_fields" or version(release) >= (0, 3):
        return False
    # Format 3 replaced the local record. test_resting.py proves that the older ones still open.
    renamed = in_format_3(line)
    return line.startswith("local.") or renamed is None or renamed in today[part]


def unexcused(gone, changelog):
    """The lines that are gone with no row in BREAKS, or whose upgrade step the changelog does not give."""
    found = []
    for release, part, line in gone:
        rows = [row for row in BREAKS if row.part == part and re.fullmatch(row.lines, line)]
        rows = [row for row in rows if version(release) <= version(row.last_in)]
        if not rows:
            found.append(f"{release} {part}: {line}")
        elif not all(word in changelog for word in rows[0].upgrade_step):
            found.append(f"{part}: {line}; CHANGELOG.md must name {' and '.join(rows[0].upgrade_step)}")
    return found


@pytest.mark.confined
@pytest.mark.needs("make", "ssh-keygen")
def test_a_program_that_follows_a_releases_docs_keeps_working(repository, tmp_path):
    today = interface(tell(repository, tmp_path))

    assert RELEASES
    gone = set()
    for release in RELEASES:
        for part, lines in json.loads((release / "interface.json").read_text()).items():
            gone |= {
                (release.name, part, line) for line in lines if not is_kept(release.name, part, line, today)
            }
    assert unexcused(sorted(gone), CHANGELOG.read_text()) == []


def test_a_break_needs_both_a_row_and_its_upgrade_step():
    flag = ("0.2.0", "commands", "rolemux run --resume")
    other_flag = ("0.2.0", "commands", "rolemux run --quick")
    offered_again = ("0.3.0", "commands", "rolemux run --resume")
    changelog = "`run --resume` is gone. Run `rolemux resume ID`."

    assert unexcused([flag], changelog) == []
    assert len(unexcused([flag], "Nothing has changed.")) == 1
    assert len(unexcused([other_flag, offered_again], changelog)) == 2


@pytest.fixture
def restored(release, tmp_path, provider):
    project = Project(tmp_path, provider)
    project.configure()
    storing.restore_objects(project, release / "repository.bundle")
    project.git("reset", "-q", "--hard")
    project.git("restore", "--source", "working-tree", ".")
    return project


@each_release
def test_stored_tasks_and_notes_open_whole(release, restored):
    frozen = frozen_readings(release, "repository")
    for task in frozen["tasks"].values():
        task["record"] = in_format_2(task["record"])
    today = readings.of_repository(restored)
    for name, task in today["tasks"].items():
        if frozen["tasks"][name]["record"]["format"] == 2:
            task["record"] = as_format_2(task["record"])

    assert lost(frozen, today) == []


@each_release
def test_a_stored_note_proves_its_commit_without_the_task(release, restored):
    restored.git("update-ref", "-d", "refs/rolemux/tasks/committed")

    verified = restored.rolemux("verify", "HEAD")

    assert verified.exit_code == 0
    assert lost(frozen_readings(release, "repository")["verify"], verified.commits) == []


@each_release
def test_stored_tasks_can_be_carried_on(restored):
    restored.implementer.will(write("src/b.py", "b = 5\n"), done())
    restored.reviewer.will(approve("F1"))
    restored.provider.sessions.update({session: [] for session in stored_sessions(restored, "stuck")})
    restored.rolemux("budget", "extend", "stuck", "--review-rounds", "1", "--human-confirmed")

    assert restored.decide(restored.rolemux("resume", "stuck")).phase == "completed"
    assert restored.decide(restored.rolemux("status", "planned")).phase == "completed"


def stored_sessions(project, task):
    return [session["id"] for session in project.rolemux("status", task, "--full").sessions.values()]


@each_release
def test_stored_chat_history_opens_whole(release, tmp_path):
    with closing(sqlite3.connect(tmp_path / "sessions.db")) as connection:
        connection.executescript((release / "sessions.sql").read_text())

    assert lost(frozen_readings(release, "history"), readings.of_history(tmp_path / "sessions.db")) == []


@each_release
def test_a_stored_configuration_means_the_same(release):
    assert lost(frozen_readings(release, "config"), readings.of_config(release / "config.toml")) == []


@each_release
def test_what_was_trusted_stays_trusted(release, project, home):
    project.write(".rolemux.toml", (release / "config.toml").read_text())
    assert load_config(project.root).untrusted

    record = {str(project.root / ".rolemux.toml"): json.loads((release / "trust.json").read_text())}
    (home / ".rolemux" / "trust.json").write_text(json.dumps(record))

    assert not load_config(project.root).untrusted
