"""Writes this version's folders. It is not collected with the tests: scripts/test tests/releases/freeze.py"""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from rolemux import __version__
from tests.releases import readings, resting, storing
from tests.releases.interface import interface
from tests.releases.story import tell

HERE = Path(__file__).parent


@pytest.mark.confined
def test_freeze(repository, tmp_path, home):
    folder = HERE / __version__
    assert not folder.exists(), f"{__version__} is frozen already; raise __version__ first"
    results = tell(repository, tmp_path)
    folder.mkdir()

    # The working tree of the open tasks goes along as a branch of its own.
    repository.git("switch", "-qc", "working-tree")
    repository.commit()
    repository.git("switch", "-q", "main")
    repository.git("restore", "--source", "working-tree", ".")
    database = home / ".rolemux" / "sessions.db"
    with closing(sqlite3.connect(database)) as connection:
        (folder / "sessions.sql").write_text("\n".join(connection.iterdump()) + "\n")
    manual = (HERE.parents[1] / "docs" / "configuration.md").read_text()
    (folder / "config.toml").write_text(max(re.findall(r"```toml\n(.*?)```", manual, re.DOTALL), key=len))
    (folder / "trust.json").write_text(json.dumps(_trusted(repository, folder, home), indent=1) + "\n")
    read = {
        "repository": readings.of_repository(repository),
        "history": readings.of_history(database),
        "config": readings.of_config(folder / "config.toml"),
    }
    (folder / "readings.json").write_text(json.dumps(read, sort_keys=True) + "\n")
    (folder / "interface.json").write_text(json.dumps(interface(results), indent=1) + "\n")
    for file in folder.iterdir():
        storing.require_no_local_path(file.read_text())
    storing.store_objects(repository, folder / "repository.bundle")


@pytest.mark.parametrize("state", resting.STATES)
def test_freeze_resting(state, project):
    folder = HERE / f"{__version__}-resting"
    assert not (folder / f"{state}.json").exists(), f"{__version__} is frozen already"
    storing.store(state, resting.STATES[state], project, folder)


def _trusted(repository, folder, home):
    """What `trust` records for the example as a project's file, without that file's path."""
    repository.write(".rolemux.toml", (folder / "config.toml").read_text())
    assert repository.rolemux("trust", "--human-confirmed").exit_code == 0
    (repository.root / ".rolemux.toml").unlink()
    (record,) = json.loads((home / ".rolemux" / "trust.json").read_text()).values()
    return record
