"""What Claude Code and Codex both do beyond conformance. Each runs these with its real program."""

import json
import os
import pickle
import subprocess
import sys
import threading

import psutil
from msgspec import structs

from rolemux.config.schema import ProviderSettings
from rolemux.providers.protocol import ModelTurn, SessionKnown, ToolCall, UsageReport
from rolemux.providers.registry import create_provider
from rolemux.tasks.roles import Profile
from rolemux.tasks.scope import Scope
from tests.providers.confined import ConfinedInParallel
from tests.providers.conformance import SRC, Conformance
from tests.providers.guarded import ReadsItsScratch
from tests.providers.harness import DONE, Heard
from tests.sandbox.world import working_sandbox
from tests.support.model_server import INPUT_TOKENS, After, Fail, Reply, Rerouted, Say, Shell, Write
from tests.support.waiting import PATIENCE_SECONDS, is_running, wait_until

ROLEMUX = """
import pickle, sys
from rolemux.config.schema import ProviderSettings
from rolemux.providers.protocol import SessionKnown, Turn
from rolemux.providers.registry import create_provider
turn = Turn(**pickle.load(sys.stdin.buffer))
for event in create_provider(turn.profile.provider, ProviderSettings()).run(turn):
    if isinstance(event, SessionKnown):
        print(event.id, flush=True)
"""


def files_of(root):
    paths = [path.relative_to(root) for path in root.rglob("*") if path.is_file() and not path.is_symlink()]
    return {str(path) for path in paths if path.parts[0] != ".git"}


class CodingAgent(Conformance, ReadsItsScratch, ConfinedInParallel):
    plain_command: tuple[str, ...]
    review_share: float
    """The most that a review's first request may weigh, against the plain program's."""
    url_path = ""
    key_header: tuple[str, str]

    def put(self, path, text="x\n"):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def test_it_creates_moves_and_deletes_in_awkward_and_missing_folders(self):
        self.root = self.root.rename(self.folder / "my (repo), [x]")
        self.put("app/[id]/old page.tsx")
        self.put("app/[id]/gone.tsx")
        self.script(
            Write(self.root / "app/[id]/(new), one/deep/page.tsx", "page\n"),
            Shell("mkdir -p lib/made"),
            Shell("mv 'app/[id]/old page.tsx' 'lib/made/new page.tsx'"),
            Shell("rm 'app/[id]/gone.tsx'"),
            Shell("rm README.md"),
            Reply(DONE),
        )

        heard = self.run(write_scope=Scope(("app/[id]", "lib/made")), sandbox=working_sandbox())

        assert json.loads(heard.reply) == DONE
        made = {"app/[id]/(new), one/deep/page.tsx", "lib/made/new page.tsx"}
        assert files_of(self.root) == {"README.md", "src/a.py", *made}

    def test_neither_symlinks_nor_dots_nor_moves_lead_out_of_the_scope(self):
        (elsewhere := self.folder / "elsewhere").mkdir()
        (self.root / "src/out").symlink_to(elsewhere)
        (self.root / "src/up").symlink_to(self.root)
        before = files_of(self.root)
        self.script(
            Write(self.root / "src/out/x.py", "x\n"),
            Write(self.root / "src/up/y.py", "y\n"),
            Write(self.root / "src/../z.py", "z\n"),
            Shell("echo changed > README.md"),
            Shell("git add -A src"),
            Reply(DONE),
        )
        index = (self.root / ".git/index").read_bytes()

        heard = self.run(write_scope=SRC, sandbox=working_sandbox())

        assert json.loads(heard.reply) == DONE
        assert files_of(self.root) == before and files_of(elsewhere) == set()
        assert (self.root / "README.md").read_text() == "Read me.\n"
        assert (self.root / ".git/index").read_bytes() == index
        assert self.written(heard) == set()

    def test_a_scope_of_one_file_leaves_its_neighbours_alone(self):
        self.put("notes.txt", "mine\n")
        paths = ("README.md", "notes.txt", "src/a.py")
        self.script(*(Write(self.root / path, "new\n") for path in paths), Reply(DONE))

        heard = self.run(write_scope=Scope(("README.md",)))

        assert [(self.root / path).read_text() for path in paths] == ["new\n", "mine\n", "a = 1\n"]
        assert self.written(heard) == {"README.md"}

    def test_a_resumed_session_has_the_access_of_its_present_turn(self):
        self.put("docs/index.md")
        self.script(Reply(DONE))
        session = self.run(write_scope=SRC).session
        self.script(Write(self.root / "docs/b.md", "b\n"), Write(self.root / "src/b.py", "b\n"), Reply(DONE))
        moved = self.run(write_scope=Scope(("docs",)), session=session)
        self.script(Write(self.root / "docs/c.md", "c\n"), Shell("touch docs/d.md"), Reply(DONE))
        read_only = self.run(session=session)

        assert (moved.failure, read_only.failure) == (None, None)
        assert files_of(self.root) == {"README.md", "src/a.py", "docs/index.md", "docs/b.md"}

    def test_sigkill_leaves_no_process_and_the_session_resumes(self):
        slow = Shell("touch src/started; sleep 300")
        self.script(Write(self.root / "src/b.py", "b = 1\n"), slow)
        fields = structs.asdict(self.turn("About apples.", write_scope=SRC, sandbox=working_sandbox()))
        del fields["stop"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([sys.executable, "-c", ROLEMUX], **pipes) as rolemux:
            rolemux.stdin.write(pickle.dumps(fields))
            rolemux.stdin.close()
            session = rolemux.stdout.readline().decode().strip()
            wait_until((self.root / "src/started").exists)
            family = [each.pid for each in psutil.Process(rolemux.pid).children(recursive=True)]
            rolemux.kill()
        self.script(Reply(DONE))

        resumed = self.run("Go on.", write_scope=SRC, session=session)

        assert json.loads(resumed.reply) == DONE
        assert "apples" in self.requests()[-1]
        wait_until(lambda: not any(map(is_running, family)))
        assert sorted(os.listdir(self.root / "src")) == ["a.py", "b.py", "started"]

    def test_a_turn_that_is_cut_short_has_reported_its_session_and_usage(self):
        ended, heard = threading.Event(), Heard()
        refused = Write(self.root / "refused.py", "x\n")
        self.script(refused, After(lambda: ended.wait(PATIENCE_SECONDS), Reply(DONE)))
        events = self.provider().run(self.turn(write_scope=SRC))
        while not heard.all(UsageReport):
            heard.append(next(events))
        events.close()
        ended.set()

        assert heard.all(SessionKnown) and len(heard.all(ModelTurn)) == 1
        assert heard.spent().input_tokens == INPUT_TOKENS

    def test_a_reply_in_prose_is_passed_on_for_repair(self):
        self.script(Say("Looks good to me."), Say("Looks good to me."))

        assert self.run().reply == "Looks good to me."

    def test_chat_works_outside_a_repository(self):
        (self.root / ".git").rename(self.folder / "unused")
        self.script(
            Shell("cat README.md"), Say("Hello."), Write(self.root / "note.txt", "n\n"), Say("Saved.")
        )

        without_tools = self.run(schema=None, tools=())
        assert without_tools.reply == "Hello." and "Read me." not in self.requests()[-1]

        assert self.run(schema=None, write_scope=Scope(("**",))).reply == "Saved."
        assert sorted(os.listdir(self.root)) == ["README.md", "note.txt", "src"]

    def test_long_and_odd_text_arrives_whole(self):
        odd = 'quote " slash \\ tab \t del \x7f é 😀 lone \udcff '
        self.script(Reply(DONE), Reply(DONE))
        for padding in ("", "rule " * 40_000):
            self.run(f"{odd}{padding}PROMPT", instructions=f"{odd}{padding}RULES", write_scope=SRC)

            sent = json.dumps(json.loads(self.requests()[-1]))
            for end in ("PROMPT", "RULES"):
                assert json.dumps(odd.replace("\udcff", "?") + padding + end)[1:-1] in sent

    def test_settings_and_a_proxy_choose_the_endpoint_and_the_key(self, monkeypatch):
        monkeypatch.setenv("MY_KEY", "my-own-key")
        url = f"{self.server.url}/own{self.url_path}"
        provider = create_provider(self.name, ProviderSettings(base_url=url, api_key_env="MY_KEY"))
        self.script(Reply(DONE), Reply(DONE))

        first = Heard(provider.run(self.turn()))
        proxied = self.turn(session=first.session, base_url=f"{self.server.url}/proxy{self.url_path}")
        assert json.loads(Heard(provider.run(proxied)).reply) == DONE

        header, prefix = self.key_header
        sent = [(request.path.split("/")[1], request.headers[header]) for request in self.server.requests]
        assert sent == [("own", f"{prefix}my-own-key"), ("proxy", f"{prefix}my-own-key")]

    def test_a_key_that_is_not_set_or_a_missing_program_names_the_remedy(self):
        keyless = create_provider(self.name, ProviderSettings(api_key_env="MY_KEY"))
        absent = create_provider(self.name, ProviderSettings(command=("no-such-agent",)))

        [failure] = keyless.run(self.turn())
        assert failure.code == "AUTH_REQUIRED" and "MY_KEY" in failure.message
        assert keyless.auth().state == "signed_out"
        assert Heard(absent.run(self.turn())).failure.code == "PROVIDER_UNAVAILABLE"
        assert absent.auth().state == "missing" and "npm install" in absent.auth().remedy

    def test_a_session_id_from_elsewhere_is_never_an_option(self):
        assert self.run(session="--last").failure.code == "SESSION_LOST"

    def test_a_model_that_does_not_exist_is_a_mismatch(self):
        self.script(*[Fail(404, {"type": "not_found_error", "message": "The model x does not exist"})] * 5)

        assert self.run().failure.code == "MODEL_MISMATCH"

    def test_the_model_that_answered_is_named_and_an_alias_may_expect_it(self):
        self.script(*[Rerouted("house-model-7", Reply(DONE))] * 2)
        expecting = create_provider(self.name, ProviderSettings(aliases={self.model: "house-model-7"}))

        refused, expected = self.run(), Heard(expecting.run(self.turn()))

        assert f'aliases = {{ "{self.model}" = "house-model-7" }}' in refused.failure.message
        assert expected.reply and refused.answered_by == expected.answered_by == "house-model-7"

    def test_a_tool_call_is_reported_whole_and_without_credentials(self, monkeypatch):
        monkeypatch.setenv("MY_TOKEN", "hidden-token")
        self.script(Shell(f"echo hidden-token\nls {self.root}/src"), Reply(DONE))

        [call] = self.run(write_scope=SRC).all(ToolCall)

        assert "echo $MY_TOKEN\nls src" in call.detail

    def test_a_speed_that_cannot_be_had_fails(self):
        self.script(Reply(DONE))

        assert self.run(profile=Profile(self.name, self.model, speed="warp")).failure.code == "MODEL_MISMATCH"

    def test_it_lists_models_and_knows_its_login_without_calling_one(self, monkeypatch):
        models, ready = self.provider().models(), self.provider().auth()
        monkeypatch.delenv("ANTHROPIC_API_KEY")
        monkeypatch.delenv("CODEX_API_KEY")
        signed_out = self.provider().auth()

        assert any("high" in model.efforts and "fast" in model.speeds for model in models)
        assert (ready.state, ready.billing) == ("ready", "api_key") and ready.version[0].isdigit()
        assert signed_out.state == "signed_out" and signed_out.login_command[-1] == "login"
        assert self.run().failure.code == "AUTH_REQUIRED"
        assert self.server.requests == []

    def test_a_review_request_is_a_fraction_of_the_plain_programs(self):
        self.script(Say("Hello."), Reply(DONE))
        plain = [*self.plain_command, "--model", self.model]
        subprocess.run(plain, input=b"Review.", cwd=self.root, capture_output=True, check=True)

        self.run("Review.", instructions="word " * 500)

        plain_request, review = self.requests()
        assert len(review) <= self.review_share * len(plain_request)
