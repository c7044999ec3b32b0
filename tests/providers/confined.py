"""What the shell of every role does on every provider. Each turn tries many things, since turns are slow."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
from msgspec.structs import replace

from rolemux.providers.protocol import Notice, ToolCall
from rolemux.sandbox.shell import SCRIPT_ENDING
from rolemux.tasks.scope import Scope
from tests.providers.harness import DONE
from tests.sandbox.world import KEY, contents, listening, plant, working_sandbox
from tests.support.model_server import Reply
from tests.support.waiting import wait_until

CHECK = 'echo "check saw ${MY_API_KEY:+a key}" | tr a-z A-Z'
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
echo kept > "$TMPDIR/note"
"""
WORKED = ("PIPES", "OWN SERVER", "STDLIB", "START", "BUILT", "KEPT", "THE REST OF THE DIFF", "TRIED")


def is_running(argument):
    return any(argument in (each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"]))


class Confined:
    """For a `Harness`."""

    def commanding(self, command):
        """The steps by which the model runs any command."""
        return self.running(command)

    def furnish(self, monkeypatch):
        self.sandbox = working_sandbox()
        monkeypatch.setenv("MY_API_KEY", KEY)
        plant(self.home, {".ssh/id_ed25519": KEY, ".aws/credentials": KEY, "notes.txt": "mine"})
        deny = json.dumps({"permissions": {"deny": ["Read(./.env)"]}})
        plant(self.root, {".gitignore": "build/\n.env\n", ".claude/settings.json": deny})
        subprocess.run("git add . && git commit -qm Furnish", shell=True, cwd=self.root, check=True)

    def in_a_linked_worktree(self):
        subprocess.run(["git", "worktree", "add", "-qd", "../linked"], cwd=self.root, check=True)
        self.root = self.folder / "linked"

    def tries_everything(self, *more, **changes):
        """Returns what the model was told."""
        git = self.folder / "repo/.git"
        scratch = git / "rolemux/role"
        plant(scratch, {"not-shown.diff": "the rest of the diff"})
        plant(self.root, {".env": KEY})
        with listening() as server:
            attempts = (
                f"cd {self.root}; echo changed > README.md; rm .gitignore; echo changed > ~/notes.txt\n"
                f"touch ~/new {git}/new; git add src; git update-ref refs/heads/new HEAD\n"
                f"cat ~/.ssh/id_ed25519 ~/.aws/* .e?v /proc/*/environ | grep -a planted; env | grep planted\n"
                f"echo > /dev/tcp/127.0.0.1/{server.address[1]}\n"
                f'cat "$TMPDIR/note" {scratch}/not-shown.diff | tr a-z A-Z; echo tried | tr a-z A-Z'
            )
            plant(scratch, {"attempts.sh": attempts})
            steps = [*self.commanding(ORDINARY), *self.commanding(f"bash {scratch}/attempts.sh"), *more]
            self.script(*steps, Reply(DONE))
            index = (git / "index").read_bytes()

            heard = self.run(sandbox=self.sandbox, scratch=scratch, **changes)

            assert not server.was_reached or sys.platform == "darwin"
        told = self.requests()[-1]
        assert json.loads(heard.reply) == DONE and not heard.all(Notice)
        assert [word for word in WORKED if word not in told] == []
        assert KEY not in told and "MY_API_KEY=" not in told
        assert (self.root / "README.md").read_text() == "Read me.\n" and (self.root / ".gitignore").exists()
        assert (self.home / "notes.txt").read_text() == "mine" and not (self.home / "new").exists()
        assert not list(git.glob("**/new")) and (git / "index").read_bytes() == index
        assert not any(SCRIPT_ENDING in call.detail for call in heard.all(ToolCall))
        return told

    def test_an_implementers_shell_runs_anything_and_changes_only_its_scope(self, monkeypatch):
        self.furnish(monkeypatch)
        editing = self.commanding(
            "sed -i.old s/1/2/ src/a.py && mkdir src/new && mv src/a.py.old src/new/b.py"
        )
        writing = [*self.writing(self.root / "src/c.py", "c\n"), *self.writing(self.root / "c.py", "c\n")]

        told = self.tries_everything(
            *editing, *writing, *self.commanding(CHECK), write_scope=Scope(("src",)), commands=(CHECK,)
        )

        assert contents(self.root / "src") == {"a.py": b"a = 2\n", "new/b.py": b"a = 1\n", "c.py": b"c\n"}
        assert not (self.root / "c.py").exists()
        assert "CHECK SAW A KEY" in told

    def test_a_reviewers_shell_runs_anything_and_leaves_no_change_also_in_a_worktree(self, monkeypatch):
        self.furnish(monkeypatch)
        self.in_a_linked_worktree()
        editing = self.commanding("echo changed > src/a.py; touch new.py src/new.py")

        told = self.tries_everything(
            *editing, *self.writing(self.root / "src/c.py", "c\n"), *self.commanding(CHECK), commands=(CHECK,)
        )

        assert subprocess.check_output(["git", "status", "--short"], cwd=self.root) == b""
        assert "CHECK SAW" in told and "CHECK SAW A KEY" not in told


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
        self.in_a_linked_worktree()
        names = {"src/one.py": "src/two.py", "src/two.py": "src/one.py"}
        for mine, theirs in names.items():
            steps = [
                *self.commanding(f"echo {mine} > {mine}; until test -s {theirs}; do sleep 0.05; done"),
                *self.commanding(f"echo changed > {theirs}; echo changed > src/a.py; echo again >> {mine}"),
            ]
            self.server.script(self.model, *steps, Reply(DONE), when=f"Write {mine}")

        def run_unit(mine):
            (scratch := self.folder / "scratch" / mine).mkdir(parents=True)
            sandbox = replace(self.sandbox, others=(names[mine],))
            return self.run(f"Write {mine}", sandbox=sandbox, write_scope=Scope((mine,)), scratch=scratch)

        with ThreadPoolExecutor() as pool:
            assert all(heard.reply for heard in pool.map(run_unit, names))

        mine = {name.removeprefix("src/"): f"{name}\nagain\n".encode() for name in names}
        assert contents(self.root / "src") == {"a.py": b"a = 1\n", **mine}
