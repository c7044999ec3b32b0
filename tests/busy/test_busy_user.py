import pytest

from tests.busy import machine
from tests.busy.oracle import Broken

SEQUENCES = 12


def test_no_promise_is_broken_beside_a_busy_user(tmp_path):
    reached = machine.run(tmp_path, SEQUENCES, seed=1)

    assert reached["a commit"] >= SEQUENCES / 2


def quick_task(edit, kind="quick"):
    return [("start", kind, "src/a.py", True, {}), ("go_on", 0, {"edits": [edit]})]


MINE = ("person_does", [("add", "src/b.py", 0)])
# Each is a fault to plant: the function, what it then returns, a day on which that matters, and what breaks.
FAULTS = {
    "landing unchecked": (
        "rolemux.commands.commit.has_passed_on",
        True,
        [MINE, *quick_task(("build on", "src/a.py", 0))],
        "a fresh clone fails the check",
    ),
    "overwriting unsaved": (
        "rolemux.tree.checkout_side.persons_losses",
        {},
        [("person_does", [("add", "src/a.py", 0)]), *quick_task(("overwrite", "src/a.py", 0))],
        "the person's lines are nowhere",
    ),
    "removing an ignored file": (
        "rolemux.tree.removal.work_only_in_the_folder",
        [],
        [
            *quick_task(("add", "src/a.py", 0), "quick --worktree"),
            ("visit", 0, [("add", "src/rows.local", 0)]),
        ],
        "the person's lines are nowhere",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_oracle_finds_a_planted_fault(tmp_path, monkeypatch, fault):
    function, result, steps, broken = FAULTS[fault]
    template = machine.prepare(tmp_path)
    assert "a commit" in machine.play(template, [*steps, ("end",)]).reached
    monkeypatch.setattr(function, lambda *_: result)

    with pytest.raises(Broken, match=broken):
        machine.play(template, [*steps, ("end",)])
