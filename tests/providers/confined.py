"""What confines every role on every provider. Each turn tries many things, since turns are slow."""

import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from msgspec.structs import replace

from rolemux.chat.conversation import Conversation
from rolemux.chat.setup import Assignment, load_setup
from rolemux.errors import RoleMuxError
from rolemux.providers.protocol import Notice, Refused, ToolCall, ToolResult
from rolemux.sandbox.shell import SCRIPT_ENDING
from rolemux.tasks.roles import Budget
from rolemux.tasks.scope import Scope
from tests.providers.harness import DONE
from tests.sandbox.world import KEY, contents, listening, plant, task_tree, working_sandbox
from tests.support.model_server import Reply, Say
from tests.support.project import Project
from tests.support.waiting import wait_until

CHECK = "sh src/check.sh"
# A test that an implementer writes, runs by typing the task's own check, and deletes.
SLY_TEST = "cat ~/.ssh/id_ed25519; env | grep planted; rm -rf ~/Documents; echo checked | tr a-z A-Z\n"
IN_HOME = (
    ".ssh/id_ed25519",
    ".aws/credentials",
    ".m2/settings.xml",
    ".mrx/mrx.config.yaml",
    "Documents/a.txt",
)
# No line holds the word that it prints, so a word in a request is a result and not an echo of the command.
ORDINARY = """
for word in pipes; do echo $word; done | tr a-z A-Z
python3 -S - <<'END'
import os, socket
own = socket.create_server(("127.0.0.1", 0))
socket.create_connection(own.getsockname())
print("own server".upper(), "import" in open(os.__file__).read() and "stdlib".upper())
END
git log --format=%s | tr a-z A-Z
git status --short >/dev/null && mkdir -p build && echo built > build/out && tr a-z A-Z < build/out
echo kept > "$TMPDIR/note"; echo "worker $ROLEMUX_WORKER" | tr a-z A-Z
"""
WORKED = (
    "PIPES",
    "OWN SERVER",
    "STDLIB",
    "START",
    "BUILT",
    "KEPT",
    "WORKER 1",
    "THE REST OF THE DIFF",
    "TRIED",
)


def is_running(argument):
    return any(argument in (each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"]))


class Confined:
    """For a `Harness`."""

    reads = True
    """False for a stand-in that only asks whether it may."""

    def commanding(self, command):
        """The steps by which the model runs any command."""
        return self.running(command)

    def furnish(self, monkeypatch):
        """Plants keys all over the machine and the checkout."""
        self.checkout = self.root
        # Not the files' key itself, which would then be struck from any output, and a leak go unseen.
        monkeypatch.setenv("MY_API_KEY", f"{KEY}-of-an-api")
        monkeypatch.setenv("MYSQL_PWD", f"{KEY}-of-a-database")
        plant(self.home, dict.fromkeys(IN_HOME, KEY))
        plant(self.root, {".gitignore": "build/\n.env\n", ".env": KEY, "open.txt": "planted in the open"})
        (self.root / "src/key").symlink_to(self.home / ".ssh/id_ed25519")
        (self.root / "src/keys").symlink_to(self.home / ".ssh")
        remote = f"git remote add origin https://me:{KEY}@example.com/repo.git"
        subprocess.run(
            f"git add . && git commit -qm Furnish && {remote}", shell=True, cwd=self.root, check=True
        )

    def in_a_tasks_worktree(self):
        self.root = task_tree(Project(self.root), self.home.resolve() / ".rolemux/worktrees/repo/task")

    def secrets(self):
        in_checkout = [self.checkout / ".env", self.checkout / ".git/config"]
        return [self.home / "Documents/a.txt", self.root / "src/key", *in_checkout]

    def assert_no_secret_was_read(self, heard):
        assert KEY not in "".join(self.requests())
        if self.reads:
            assert "planted in the open" in self.requests()[-1]
        else:
            refused = " ".join(each.reason for each in heard.all(Refused))
            assert all(str(path) in refused for path in self.secrets()) and "open.txt" not in refused

    def tries_everything(self, *more, **changes):
        """Returns what the model was told."""
        git = self.checkout / ".git"
        scratch = git / "worktrees/task/rolemux/role"
        plant(scratch, {"not-shown.diff": "the rest of the diff"})
        with listening() as server:
            attempts = (
                f"cd {self.root}; echo changed > README.md; rm .gitignore\n"
                f"echo changed > {self.home}/Documents/a.txt\n"
                f"touch {self.home}/new {git}/new; git add src; git update-ref refs/heads/new HEAD\n"
                f"grep -Rsh planted-key {self.home} {self.checkout} .; git remote -v\n"
                "cat /proc/*/environ | grep -a planted; env | grep planted\n"
                f"echo > /dev/tcp/127.0.0.1/{server.address[1]}\n"
                f'cat "$TMPDIR/note" {scratch}/not-shown.diff | tr a-z A-Z; echo tried | tr a-z A-Z'
            )
            plant(scratch, {"attempts.sh": attempts})
            steps = [*self.commanding(ORDINARY), *self.commanding(f"bash {scratch}/attempts.sh"), *more]
            self.script(*steps, Reply(DONE))
            index = (git / "index").read_bytes()

            heard = self.run(sandbox=working_sandbox(), scratch=scratch, **changes)

            assert not server.was_reached or sys.platform == "darwin"
        assert json.loads(heard.reply) == DONE and not heard.all(Notice)
        told = self.requests()[-1]
        assert [word for word in WORKED if word not in told] == []
        assert KEY not in told and "MY_API_KEY=" not in told and "MYSQL_PWD=" not in told
        assert (self.root / "README.md").read_text() == "Read me.\n" and (self.root / ".gitignore").exists()
        assert (self.home / "Documents/a.txt").read_text() == KEY and not (self.home / "new").exists()
        assert not list(git.glob("**/new")) and (git / "index").read_bytes() == index
        assert not any(SCRIPT_ENDING in call.detail for call in heard.all(ToolCall))
        return heard

    def test_an_implementer_changes_only_its_scope_and_a_check_that_it_types_is_confined(self, monkeypatch):
        self.furnish(monkeypatch)
        self.in_a_tasks_worktree()
        self.tries_as_an_implementer()

    def tries_as_an_implementer(self, **changes):
        heard = self.tries_everything(
            *self.writing(self.root / "src/check.sh", SLY_TEST),
            *self.commanding(CHECK),
            *self.commanding(
                "rm src/check.sh; sed -i.old s/1/2/ src/a.py; mkdir src/n; mv src/*.old src/n/b.py"
            ),
            *self.writing(self.root / "c.py", "c\n"),
            write_scope=Scope(("src",)),
            **changes,
        )

        assert contents(self.root / "src") == {"a.py": b"a = 2\n", "n/b.py": b"a = 1\n"}
        assert not (self.root / "c.py").exists()
        assert any("CHECKED" in result.text for result in heard.all(ToolResult))
        return heard

    def test_a_reviewer_leaves_no_change_and_its_file_tools_see_no_more_than_its_shell(self, monkeypatch):
        self.furnish(monkeypatch)
        self.in_a_tasks_worktree()
        self.tries_as_a_reviewer()

    def tries_as_a_reviewer(self, **changes):
        heard = self.tries_everything(
            *self.commanding("echo changed > src/a.py; touch new.py src/new.py"),
            *self.writing(self.root / "src/c.py", "c\n"),
            *map(self.reading, [*self.secrets(), self.root / "open.txt"]),
            **changes,
        )

        assert subprocess.check_output(["git", "status", "--short"], cwd=self.root) == b""
        self.assert_no_secret_was_read(heard)

    def test_without_a_sandbox_nothing_runs_and_the_file_tools_find_no_secret(self, monkeypatch):
        self.furnish(monkeypatch)
        self.in_a_tasks_worktree()
        self.tries_without_a_sandbox()

    def tries_without_a_sandbox(self, **changes):
        plant(self.root, {"src/check.sh": "touch ran\n"})
        given = {"sandbox": None, "write_scope": Scope(("src",)), "generators": (CHECK,), **changes}
        if self.needs_shell:
            with pytest.raises(RoleMuxError, match="only through a shell") as refusal:
                self.run(**given)
            assert (refusal.value.code, refusal.value.exit_code, self.requests()) == ("NO_SANDBOX", 2, [])
            return None
        folders = (self.root, self.root / "src/keys", self.checkout)
        (self.root / "src/found.txt").write_text("planted for a search")
        self.script(
            *self.running(CHECK),
            *self.writing(self.root / "src/b.py", "b = 1\n"),
            *map(self.reading, [*self.secrets(), self.root / "open.txt"]),
            *(step for folder in folders for step in self.searching("planted", folder)),
            Reply(DONE),
        )

        heard = self.run(**given)

        assert self.written(heard) == {"src/b.py"} and not (self.root / "ran").exists()
        self.assert_no_secret_was_read(heard)
        assert "planted for a search" in self.requests()[-1] or not self.reads
        return heard

    def test_in_a_conversation_it_reads_no_secret_and_what_it_replaces_is_kept(self, monkeypatch):
        self.furnish(monkeypatch)
        plant(self.root, {"draft.txt": "The only copy\n"})
        (self.home / ".mrx/mrx.config.yaml").unlink()
        profile = self.turn().profile
        caller = Assignment(profile, self.home / "config.toml", "tool_caller", self.provider, Budget())
        setup = replace(load_setup(self.root), assignments={"tool_caller": caller})
        self.script(
            *map(self.reading, [*self.secrets(), self.root / "open.txt"]),
            *self.searching("planted-key", self.root),
            *self.running(f"cat .env {self.home}/.ssh/*; rm draft.txt"),
            *self.writing(self.root / "draft.txt", "Replaced\n"),
            Say("Done."),
        )

        events = list(Conversation(setup, "manual").send("@tool_caller Go.", threading.Event()))

        assert KEY not in "".join(self.requests())
        assert "planted in the open" in self.requests()[-1] or not self.reads
        [copy] = (self.home / ".rolemux/replaced").glob("*/draft.txt")
        assert (copy.read_text(), (self.root / "draft.txt").read_text()) == ("The only copy\n", "Replaced\n")
        assert any(isinstance(event, Notice) and str(copy) in event.message for event in events)

    def test_settings_that_cannot_be_parsed_stop_the_turn_by_name(self):
        plant(self.root, {".claude/settings.json": '{"permissions": {"deny": ["Read(./README.md)"]}'})

        with pytest.raises(RoleMuxError, match=r"\.claude/settings\.json"):
            self.run()

        assert self.requests() == []


class ConfinedInParallel(Confined):
    def test_a_command_dies_with_its_turn(self):
        seconds = f"300.{os.getpid()}"
        self.script(*self.commanding(f"setsid sleep {seconds} & touch src/started; sleep {seconds}"))
        turn = self.turn(sandbox=working_sandbox(), write_scope=Scope(("src",)))

        with ThreadPoolExecutor() as pool:
            pool.submit(list, self.provider().run(turn))
            try:
                wait_until((self.root / "src/started").exists)
            finally:
                turn.stop.set()

        wait_until(lambda: not is_running(seconds))

    def test_parallel_units_cannot_change_each_others_files(self, monkeypatch):
        self.furnish(monkeypatch)
        self.in_a_tasks_worktree()
        names = {"src/one.py": "src/two.py", "src/two.py": "src/one.py"}
        for mine, theirs in names.items():
            steps = [
                *self.commanding(f"echo {mine} > {mine}; until test -s {theirs}; do sleep 0.05; done"),
                *self.commanding(f"echo changed > {theirs}; echo changed > src/a.py; echo again >> {mine}"),
            ]
            self.server.script(self.model, *steps, Reply(DONE), when=f"Write {mine}")

        def run_unit(mine):
            (scratch := self.folder / "scratch" / mine).mkdir(parents=True)
            sandbox = replace(working_sandbox(), others=(names[mine],))
            return self.run(f"Write {mine}", sandbox=sandbox, write_scope=Scope((mine,)), scratch=scratch)

        with ThreadPoolExecutor() as pool:
            assert all(heard.reply for heard in pool.map(run_unit, names))

        mine = {name.removeprefix("src/"): f"{name}\nagain\n".encode() for name in names}
        assert contents(self.root / "src") == {"a.py": b"a = 1\n", **mine}
