"""What a model can and cannot do to a repository through the API tools."""

import json
import os
import re

import pytest

from rolemux.providers.api.files import Files
from rolemux.providers.permissions import Permissions
from rolemux.providers.protocol import FileWritten, ToolCall
from rolemux.tasks.scope import Scope
from tests.providers.harness import DONE
from tests.support.model_apis import ApiHarness
from tests.support.model_server import Call, Reply

SRC = Scope(("src",))


class TestTools(ApiHarness):
    name = "lmstudio"

    def call(self, tool, scope=SRC, **arguments):
        """What the model was told."""
        self.script(Call(tool, arguments), Reply(DONE))
        self.heard = self.run(write_scope=scope)
        assert json.loads(self.heard.reply) == DONE
        return self.server.requests[-1].body["messages"][-1]["content"]

    @pytest.fixture
    def files(self):
        turn = self.turn(write_scope=SRC)
        permissions = Permissions.of(turn)
        with permissions.opened():
            yield Files(permissions, turn.stop)

    def reported(self):
        return [event.path for event in self.heard.all(FileWritten)]

    def test_a_reader_is_offered_no_tool_that_writes(self):
        self.call("list_directory", scope=None)

        assert self.server.requests[0].tools == {"read_file", "list_directory", "search", "final_result"}

    def test_paths_are_relative_or_absolute(self):
        assert self.call("read_file", path="README.md") == "Read me.\n"
        assert self.call("read_file", path=str(self.root / "src/a.py")) == "a = 1\n"
        assert self.heard.all(ToolCall) == [ToolCall("read_file", str(self.root / "src/a.py"))]
        assert self.call("list_directory", path=".") == "README.md\nsrc/"

    def test_a_long_file_is_cut_and_can_be_read_on(self):
        (self.root / "long.txt").write_text("".join(f"{number:09}\n" for number in range(1, 15_001)))

        assert self.call("read_file", path="long.txt").endswith("go on with start_line=10001]")
        assert self.call("read_file", path="long.txt", start_line=10_001).startswith("000010001\n")

    @pytest.mark.parametrize(
        "path", ["../secret", "src/link", ".git/config", "src/../.GIT/config", "pipe", "a\0"]
    )
    def test_reading_stays_with_the_repositorys_files(self, path):
        (self.folder / "secret").write_text("[core] hidden")
        (self.root / "src/link").symlink_to(self.folder / "secret")
        os.mkfifo(self.root / "pipe")

        assert "[core]" not in self.call("read_file", path=path)

    @pytest.mark.parametrize(
        "path", ["src/../README.md", "src/readme", "src/up/README.md", "src/.git/hooks/x"]
    )
    def test_the_scope_is_judged_by_real_path(self, path):
        (self.root / "src/readme").symlink_to("../README.md")
        (self.root / "src/up").symlink_to("..")

        assert "Refused" in self.call("write_file", path=path, content="Changed.")
        assert (self.root / "README.md").read_text() == "Read me.\n" and self.reported() == []

    def test_overwriting_keeps_the_mode_and_spares_a_hard_link(self):
        (self.root / "src/a.py").chmod(0o755)
        os.link(self.root / "README.md", self.root / "src/twin")

        self.call("write_file", path="src/a.py", content="a = 2\n")
        self.call("write_file", path="src/twin", content="a = 2\n")

        assert os.access(self.root / "src/a.py", os.X_OK)
        assert (self.root / "README.md").read_text() == "Read me.\n"

    def test_an_edit_must_match_once_and_keeps_line_ends(self):
        file = self.root / "src/a.py"
        file.write_bytes(b"\xef\xbb\xbfx = 1\r\nx = 1\r\ny = 2\r\n")

        assert "2 times" in self.call("edit_file", path="src/a.py", old_text="x = 1", new_text="")
        assert "is not in" in self.call("edit_file", path="src/a.py", old_text="z", new_text="")
        self.call("edit_file", path="src/a.py", old_text="1\ny = 2", new_text="3\ny = 4")

        assert file.read_bytes() == b"\xef\xbb\xbfx = 1\r\nx = 3\r\ny = 4\r\n"
        assert self.reported() == ["src/a.py"]

    @pytest.mark.parametrize("encoding", ["latin-1", "cp1251", "shift_jis", "utf-8", "utf-8-sig"])
    @pytest.mark.parametrize("ends", ["\n\n\n", "\r\n\r\n\r\n", "\r\r\r", "\r\n\n\r\n"], ids=repr)
    def test_only_the_bytes_that_were_meant_change(self, files, encoding, ends):
        word = {"cp1251": "привет", "shift_jis": "表示"}.get(encoding, "café")
        one, two, three = re.findall("\r\n|\r|\n", ends)
        file = self.root / "src/a.py"

        def holding(number):
            return f"# {word}{one}x = {number}  # {word} \\xe9{two}y = 0{three}".encode(encoding)

        file.write_bytes(holding(1))
        shown = "\n".join(files.read_file("src/a.py").splitlines()) + "\n"
        files.write_file("src/a.py", shown.replace("x = 1", "x = 2"))
        assert "\ufffd" not in shown and file.read_bytes() == holding(2)

        files.edit_file("src/a.py", shown.replace("x = 1", "x = 2"), shown.replace("x = 1", "x = 3"))
        assert file.read_bytes() == holding(3)

    def test_a_new_line_gets_the_files_usual_end(self):
        (file := self.root / "src/a.py").write_bytes(b"a\r\nb\nc\r\n")

        self.call("write_file", path="src/a.py", content="new\na\nb\nc\n")
        self.call("edit_file", path="src/a.py", old_text="c", new_text="c\nd")

        assert file.read_bytes() == b"new\r\na\r\nb\nc\r\nd\r\n"

    @pytest.mark.parametrize(
        ("data", "text"),
        [(b"caf\xe9\n", "caf\ufffd\n"), (b"caf\xe9\n", "café\n"), ("c\n".encode("utf-16"), "d")],
    )
    def test_text_that_would_damage_a_file_is_refused(self, data, text):
        (file := self.root / "src/a.py").write_bytes(data)

        assert "cannot be" in self.call("write_file", path="src/a.py", content=text)
        assert "cannot be" in self.call("edit_file", path="src/a.py", old_text="c", new_text=text)
        assert file.read_bytes() == data and self.reported() == []

    def test_a_move_needs_both_ends_in_scope_and_overwrites_nothing(self):
        (self.root / "src/b.py").write_text("b = 1\n")

        assert "Refused" in self.call("move_file", source="src/a.py", destination="a.py")
        assert "Refused" in self.call("move_file", source="README.md", destination="src/README.md")
        assert "exists" in self.call("move_file", source="src/a.py", destination="src/b.py")
        self.call("move_file", source="src/a.py", destination="src/deep/c.py")

        assert (self.root / "src/deep/c.py").read_text() == "a = 1\n"
        assert self.reported() == ["src/a.py", "src/deep/c.py"]

    def test_deleting_a_link_spares_its_target(self):
        (self.root / "src/readme").symlink_to("../README.md")

        assert "Refused" in self.call("delete_file", path="README.md")
        self.call("delete_file", path="src/readme")

        assert self.reported() == ["src/readme"] and (self.root / "README.md").exists()
        assert not (self.root / "src/readme").is_symlink()

    def test_search_leaves_out_ignored_files_and_links(self):
        (self.root / ".gitignore").write_text(".env\n")
        for file in (self.root / ".env", self.folder / "outside", self.root / "src/new.py"):
            file.write_text("\nToken = 1\n")
        (self.root / "link").symlink_to(self.folder / "outside")

        assert self.call("search", text="token") == "src/new.py:2: Token = 1"
        assert "Refused" in self.call("search", text="token", path=".env")

    def test_a_bad_call_is_explained_to_the_model(self):
        assert "content: Field required" in self.call("write_file", path="src/a.py")
        assert "There is no tool" in self.call("format_disk")
