"""What holds beyond the conformance suite for every agent whose tool calls RoleMux approves one by one."""

import pytest

from rolemux.providers.protocol import Failed, Notice
from rolemux.tasks.roles import Profile
from tests.providers.confined import Confined
from tests.providers.conformance import SRC, Conformance
from tests.providers.harness import DONE, INSTRUCTIONS
from tests.support.model_server import Reply


class ReadsItsScratch:
    """For real programs."""

    @pytest.mark.parametrize(
        "place", ["repo/.git/rolemux/reviewer", "main/.git/worktrees/repo/rolemux/reviewer"]
    )
    def test_a_reviewer_can_read_the_diff_that_was_too_large_for_its_prompt(self, place):
        scratch = self.folder / place
        scratch.mkdir(parents=True)
        (scratch / "not-shown.diff").write_text("The rest of the change\n")
        self.script(self.reading(scratch / "not-shown.diff"), Reply(DONE))

        self.run(f"Read {scratch / 'not-shown.diff'}", scratch=scratch)

        assert "The rest of the change" in self.requests()[-1]


class Guarded(Conformance, Confined):
    def files(self):
        found = (path.relative_to(self.root) for path in self.root.rglob("*") if path.is_file())
        return {str(path) for path in found if path.parts[0] != ".git"}

    def test_it_creates_files_in_new_folders_and_no_symlink_leads_out_of_the_scope(self):
        (self.root / "docs").mkdir()
        (self.root / "src/link").symlink_to("../docs")
        self.script(
            *self.writing(self.root / "src/new/deep/b.py", "b = 1\n"),
            *self.writing(self.root / "src/link/linked.py", "x = 1\n"),
            Reply(DONE),
        )

        heard = self.run(write_scope=SRC)

        assert self.files() == {"README.md", "src/a.py", "src/new/deep/b.py"}
        assert self.written(heard) == {"src/new/deep/b.py"} and not heard.all(Notice)

    def test_a_session_that_wrote_is_read_only_when_resumed_so_and_briefed_once(self):
        self.script(Reply(DONE))
        first = self.run(write_scope=SRC)
        self.script(
            *self.writing(self.root / "src/b.py", "b = 1\n"), *self.running("rm src/a.py"), Reply(DONE)
        )

        resumed = self.run(session=first.session)

        assert self.files() == {"README.md", "src/a.py"}
        assert resumed.reply
        assert self.requests()[-1].count(INSTRUCTIONS) == 1

    def test_a_speed_or_an_effort_that_it_lacks_is_a_mismatch_and_calls_no_model(self):
        for lacking in ({"speed": "fast"}, {"effort": "heroic"}):
            [failure] = self.run(profile=Profile(self.name, self.model, **lacking)).all(Failed)

            assert failure.code == "MODEL_MISMATCH"
        assert not self.requests()
