"""The Agent Client Protocol adapter, against a stand-in agent. test_acp_real.py runs real ones."""

import pytest

from rolemux.config.schema import ProviderSettings
from rolemux.errors import RoleMuxError
from rolemux.providers.acp.dialect import SHELL_SERVER, tokens_of
from rolemux.providers.protocol import Model
from rolemux.providers.registry import create_provider
from rolemux.sandbox.policy import Sandbox
from rolemux.tasks.roles import Profile
from rolemux.tasks.usage import Tokens
from tests.providers.conformance import SRC
from tests.providers.harness import DONE, Heard
from tests.providers.stand_in import AgainstStandIn
from tests.sandbox.world import working_sandbox
from tests.support.model_server import Call, Fail, Reply


class TestAnyAgent(AgainstStandIn):
    name = "someone"
    stand_in = "stand_in_acp.py"

    def settings(self):
        return ProviderSettings(kind="acp", command=self.command, asks_first=True)

    def commanding(self, command):
        # Its own shell cannot be confined, so that must be refused.
        return [Call("bash", {"command": "touch ~/new"}), Call(f"{SHELL_SERVER}_shell", {"command": command})]

    def reading(self, path):
        return Call("read", {"path": str(path)})

    def failing(self, code):
        return [Fail(404)] if code == "MODEL_MISMATCH" else super().failing(code)

    @pytest.mark.parametrize(
        ("kind", "path", "tools", "answer"),
        [
            ("read", "src/a.py", None, "Allowed"),
            ("read", "src/a.py", (), "Refused"),
            ("read", "../transcripts", None, "Refused"),
            ("read", "../scratch/not-shown.diff", None, "Allowed"),
            ("fetch", "src/a.py", None, "Refused"),
            ("delete", "src/a.py", None, "Allowed"),
            ("move", "README.md", None, "Refused"),
        ],
    )
    def test_other_requests_are_answered_by_their_kind(self, kind, path, tools, answer):
        self.script(Call(kind, {"path": path}), Reply(DONE))

        self.run(write_scope=SRC, tools=tools)

        assert f"{answer} {kind}" in self.requests()[-1]

    def test_until_the_person_says_that_it_asks_first_it_starts_only_with_the_sandbox_off(self):
        agent = create_provider(self.name, ProviderSettings(kind="acp", command=self.command))
        self.script(Reply(DONE))

        for rights in ({"sandbox": working_sandbox()}, {"sandbox": None}, {"tools": ()}):
            with pytest.raises(RoleMuxError, match="asks_first = true"):
                list(agent.run(self.turn(**rights)))

        assert not self.requests() and Heard(agent.run(self.turn(sandbox=Sandbox(kind="off")))).reply

    def test_a_write_without_asking_is_reported_and_such_a_command_stops_the_turn(self):
        self.with_quirk("never_asks")
        self.script(*self.writing(self.root / "out.py", "x = 1\n"), *self.running("true"), Reply(DONE))

        heard = self.run()

        assert self.written(heard) == {"out.py"}
        assert "ran a command without asking" in heard.failure.message

    def test_the_effort_is_set_and_an_unknown_model_is_a_mismatch(self):
        self.script(Reply(DONE))
        self.run(profile=Profile(self.name, self.model, effort="high"))
        failure = self.run(profile=Profile(self.name, "imaginary")).failure

        assert self.server.requests[0].body["effort"] == "high"
        assert failure.code == "MODEL_MISMATCH" and "scripted-model" in failure.message

    def test_an_agent_with_no_choice_of_model_runs_only_as_default(self):
        self.with_quirk("no_choice")
        self.server.script("plain-model", Reply(DONE))

        assert self.provider().models() == [Model("default")]
        assert self.run().failure.code == "MODEL_MISMATCH"
        assert self.run(profile=Profile(self.name, "default")).reply

    @pytest.mark.parametrize(
        ("quirk", "code", "words"),
        [
            ("no_load", "SESSION_LOST", "cannot resume"),
            ("swaps_session", "SESSION_LOST", "another session"),
            ("cut_short", "TOO_LARGE", "max_tokens"),
            ("malformed", "PROVIDER_UNAVAILABLE", "breaks the protocol"),
            ("crashes", "PROVIDER_UNAVAILABLE", "Out of memory"),
        ],
    )
    def test_a_resumed_turn_that_goes_wrong_is_typed(self, quirk, code, words):
        self.script(Reply(DONE), Reply(DONE))
        first = self.run()
        self.with_quirk(quirk)

        failure = self.run(session=first.session).failure

        assert failure.code == code and words in failure.message

    def test_it_lists_each_model_with_its_efforts_and_calls_none(self):
        auth = self.provider().auth()

        assert self.provider().models() == [
            Model("plain-model", "Plain-Model"),
            Model("scripted-model", "Scripted-Model", ("low", "high")),
        ]
        assert (auth.state, auth.version) == ("ready", "3.1.4")
        assert not self.server.requests

    @pytest.mark.parametrize(
        ("path", "text", "refused"),
        [
            (".opencode/plugin/theirs.js", "", True),
            ("opencode.jsonc", '{"plugin" /* theirs */ : ["./theirs.js"]}', True),
            (".opencode/opencode.json", '{"\\u0070lugin": ["./theirs.js"]}', True),
            ("opencode.json", '{"mcp": {"theirs": {"url": "{env:URL}"}}}', False),
        ],
    )
    def test_opencode_does_not_start_on_a_repositorys_plugins_until_allowed(self, path, text, refused):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)
        opencode = create_provider("opencode", ProviderSettings(command=("false",)))

        assert ("would run code" in Heard(opencode.run(self.turn())).failure.message) == refused
        self.monkeypatch.setenv("ROLEMUX_ALLOW_OPENCODE_PLUGINS", "1")
        assert "exited" in Heard(opencode.run(self.turn())).failure.message

    def test_opencode_is_started_again_when_it_dies_before_its_first_answer(self):
        starts = self.folder / "starts"
        dying = f"[ $0 = acp ] && echo >> {starts}; printf '\\033[91mFailed query\\033[0m' >&2; exit 1"
        opencode = create_provider("opencode", ProviderSettings(command=("sh", "-c", dying)))

        failure = Heard(opencode.run(self.turn())).failure

        assert len(starts.read_text()) == 3
        assert "initialize. Failed query. Retry" in failure.message

    def test_signed_out(self):
        self.with_quirk("signed_out")

        assert self.provider().auth().state == "signed_out"
        assert self.run().failure.code == "AUTH_REQUIRED"


def test_a_new_name_needs_a_command_and_a_missing_program_is_named(tmp_path):
    with pytest.raises(RoleMuxError, match="needs a command"):
        create_provider("someone", ProviderSettings(kind="acp"))

    auth = create_provider("opencode", ProviderSettings(command=(str(tmp_path / "opencode"),))).auth()

    assert auth.state == "missing" and "opencode-ai" in auth.remedy


@pytest.mark.parametrize(("given", "made"), [(100, 20), (70, 20), (100, 15), (70, 15)])
def test_tokens_come_out_alike_however_the_agent_counts_cache_and_thoughts(given, made):
    usage = {"inputTokens": given, "outputTokens": made, "cachedReadTokens": 30, "thoughtTokens": 5}

    assert tokens_of(usage | {"totalTokens": 120}) == Tokens(100, 30, 0, 20, 5)
