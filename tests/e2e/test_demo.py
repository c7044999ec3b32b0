"""`scripts/demo` with its scripted model and no terminal."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.project import Project

DEMO = Path(__file__).parents[2] / "scripts" / "demo"


def test_the_demo_turns_failing_tests_into_passing_ones_and_leaves_home_alone(home, tmp_path):
    (home / ".gitconfig").unlink()

    done = subprocess.run(
        [sys.executable, DEMO, "--rolemux", Path(sys.executable).with_name("rolemux")],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        env=os.environ | {"TMPDIR": str(tmp_path)},
    )

    assert done.returncode == 0, done.stdout + done.stderr
    before, _, after = done.stdout.partition("No real model is used")
    assert "\nFAILED" in before and "\nOK\n" in after and after.count("approves on your behalf") == 2
    assert list(home.iterdir()) == []
    [root] = tmp_path.glob("rolemux-demo-*/splitbill")
    assert f"The project is in {root}" in after
    project = Project(root)
    assert project.rolemux("status", "fix-bill").phase == "completed"
    assert project.rolemux("plan", "graph", "fix-bill").waves == [["money", "shares"], ["cli"]]
    verdicts = project.rolemux("status", "fix-bill--money", "--full").verdicts
    assert [each["verdict"] for each in verdicts] == ["changes_requested", "approved"]
    bill = subprocess.check_output([sys.executable, "-m", "splitbill", "19.99", "Ada", "Ben"], cwd=root)
    assert bill == b"Ada: $10.00\nBen: $9.99\nTotal: $19.99\n"
