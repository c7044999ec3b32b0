"""The file of live progress, which other processes read while a turn writes it."""

from rolemux.workspace.activity import CHECKS, Activity, activities, save_activity, update_activity
from rolemux.workspace.workspace import Workspace


def test_the_newest_whole_update_is_shown_and_the_file_stays_small(project):
    project.at_gate("Double a", "--id", "job")
    workspace = Workspace(project.root)
    file = workspace.folder("job") / "activity-checks.json"
    save_activity(workspace, "job", Activity(CHECKS))
    for number in range(2000):
        update_activity(workspace, "job", Activity(CHECKS, f"step {number}"))
    with file.open("a") as torn:
        torn.write('\n{"seat": "checks", "doing": "st')

    with Workspace(project.root).claim("job"):
        assert [each.doing for each in activities(workspace, workspace.tasks.load("job"))] == ["step 1999"]
    assert file.stat().st_size < 100_000
