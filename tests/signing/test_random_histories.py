"""`verify` against an oracle, on random histories.

For a larger sample, set HISTORY_SEEDS=FIRST:END, and add `-s` to see each history's verdict.
"""

import os

import pytest

from tests.signing.histories import History
from tests.support.project import Project

SAMPLE = os.environ.get("HISTORY_SEEDS")
FIRST, END = map(int, (SAMPLE or "0:8").split(":"))
# In these, a merge keeps a file under a new name although its removal was signed.
HARD_SEEDS = (1138, 3147)


@pytest.mark.parametrize("seed", [*range(FIRST, END), *([] if SAMPLE else HARD_SEEDS)])
def test_no_tip_passes_with_an_unapproved_line_or_without_an_approved_one(keys, tmp_path, seed):
    project = Project(tmp_path)
    project.git("init", "-q", "-b", "main")
    history = History(project, keys.ssh(project, "lead"), seed)
    history.grow(may_cheat=seed % 2 == 1)
    if not project.git("rev-list", "main..work"):
        pytest.skip("This seed leaves no commit to judge")
    surplus, lacking = history.wrong_lines()

    result = project.rolemux("verify", "main..work")

    rules = {failure["rule"] for commit in result.commits or () for failure in commit.get("failures", ())}
    tip = "wrong" if surplus or lacking else "right"
    steps = "cheating" if history.branches["work"].cheats else "honest"
    print(f"\nseed {seed}: {steps} steps, {tip} tip, exit {result.exit_code} {sorted(rules)} {history.log}")
    if tip == "wrong":
        assert result.exit_code == 5, (surplus, lacking)
    elif steps == "honest" and not SAMPLE:
        assert result.exit_code == 0
