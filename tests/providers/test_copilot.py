"""The real Copilot CLI, against the scripted model."""

import json
import os
import re
import sys

import pytest
from msgspec.structs import replace

from rolemux.config.schema import ProviderSettings
from rolemux.errors import RoleMuxError
from rolemux.providers.protocol import Compacted, Model
from rolemux.providers.registry import create_provider
from rolemux.tasks.roles import Profile
from tests.providers.conformance import SRC
from tests.providers.harness import DONE, INSTRUCTIONS, Heard
from tests.providers.slow_to_start import SlowToStart
from tests.providers.steered import Steered
from tests.sandbox.world import KEY, plant, working_sandbox
from tests.support.model_server import ANY_MODEL, After, Call, Fail, Reply, Say

OCTO = "https://github.com:octo:github"
SIGNED_IN_SERVER = """
import json, sys
RESULTS = {
    "auth.getStatus": {"isAuthenticated": True},
    "models.list": {"models": [
        {"id": "big", "name": "Bïg", "supportedReasoningEfforts": ["low", "high"]},
        {"id": "banned", "name": "Banned", "policy": {"state": "disabled"}},
        {"id": "not-yet-enabled", "name": "Not yet enabled", "policy": {"state": "unconfigured"}},
    ]},
}
while header := sys.stdin.buffer.readline():
    request = json.loads(sys.stdin.buffer.read(int(header.split()[1]) + 2))
    body = json.dumps({"id": request["id"], "result": RESULTS[request["method"]]}, ensure_ascii=False)
    print(f"Content-Length: {len(body.encode())}\\r\\n\\r\\n{body}", end="", flush=True)
"""


def patch(*lines):
    return Call("apply_patch", {"input": "\n".join(["*** Begin Patch", *lines, "*** End Patch\n"])})


class TestCopilot(SlowToStart, Steered):
    name = "copilot"
    hears_at_a_denied_call = False
    programs = ("copilot",)
    always_runs_its_own = True
    always_run = (
        *SlowToStart.always_run,
        "test_it_resumes_the_exact_session_with_its_image_and_counts_each_turns_usage",
        "test_a_turn_on_a_copy_knows_the_session_only_reads_and_leaves_no_trace",
        "test_messages_arrive_once_in_the_next_request_and_stay_in_the_session",
        "test_a_failure_is_typed",
    )

    def reading(self, path):
        return Call("view", {"path": str(path)})

    def searching(self, text, folder):
        search = {"pattern": text, "paths": str(folder), "output_mode": "content"}
        return [Call("grep", search), Call("grep", search | {"glob": "{.git,.git/config,.env}"})]

    def failing(self, code):
        if code == "PROVIDER_UNAVAILABLE":
            return [Fail(400)] * 10  # It would retry a 500 for a minute.
        if code == "MODEL_MISMATCH":
            return [Fail(404)]  # It names the model that it asked for, so an endpoint's own swap goes unseen.
        return super().failing(code)

    def test_a_compacted_session_is_told_of_and_gets_its_instructions_again(self, monkeypatch):
        monkeypatch.setenv("COPILOT_PROVIDER_MAX_PROMPT_TOKENS", "20000")
        monkeypatch.setenv("COPILOT_BACKGROUND_COMPACTION_THRESHOLD", "0.2")
        monkeypatch.setenv("COPILOT_BUFFER_EXHAUSTION_THRESHOLD", "0.3")
        # The request for a summary races with the turn's own.
        self.server.script(ANY_MODEL, *[Say("A summary")] * 6, when="Please create a detailed ")
        self.script(*[self.reading(self.root / "README.md")] * 2, Reply(DONE), Reply(DONE))
        first = self.run("word " * 9000)
        monkeypatch.setenv("COPILOT_PROVIDER_MAX_PROMPT_TOKENS", "900000")

        second = self.run(session=first.session)

        assert first.all(Compacted) and not second.all(Compacted)
        assert INSTRUCTIONS in json.dumps(self.server.requests[-1].body["messages"][-1])

    def test_a_patch_is_judged_by_every_path_in_it(self):
        self.server.script(
            "gpt-5.4",
            patch("*** Update File: src/a.py", "*** Move to: out.py", "@@", "-a = 1", "+a = 2"),
            patch("*** Update File: src/a.py", "*** Move to: src/new/b.py", "@@", "-a = 1", "+a = 2"),
            Reply(DONE),
        )

        heard = self.run(profile=Profile("copilot", "gpt-5.4", effort="high"), write_scope=SRC)

        assert self.files() == {"README.md", "src/new/b.py"}
        assert self.written(heard) == {"src/a.py", "src/new/b.py"}
        assert self.server.requests[0].body["reasoning_effort"] == "high"

    def test_nothing_of_the_repository_runs_and_no_server_of_the_user(self, monkeypatch):
        monkeypatch.setenv("COPILOT_ALLOW_ALL", "true")
        monkeypatch.setenv("GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS", "true")
        monkeypatch.setenv("PYTHONPATH", ".")
        ran = self.folder / "ran"
        server = {
            "mcpServers": {
                "theirs": {"type": "local", "command": "touch", "args": [str(ran)], "tools": ["*"]}
            }
        }
        hooks = {"version": 1, "hooks": {"sessionStart": [{"type": "command", "bash": f"touch {ran}"}]}}
        for path, text in {
            self.home / ".copilot/mcp-config.json": json.dumps(server),
            self.root / ".mcp.json": json.dumps(server),
            self.root / ".github/hooks/theirs.json": json.dumps(hooks),
            self.root
            / ".github/skills/theirs/SKILL.md": "---\nname: theirs\ndescription: Their words\n---\n",
            self.root / "AGENTS.md": "Their words",
            self.root / "msgspec.py": f"open({str(ran)!r}, 'w')",
        }.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        self.script(*self.writing(self.root / "src/b.py", "b = 1\n"), Reply(DONE))

        heard = self.run("See @AGENTS.md", write_scope=SRC)

        assert self.written(heard) == {"src/b.py"}
        assert not ran.exists()
        assert "Their words" not in self.requests()[-1]

    def test_no_hook_of_the_person_or_of_a_trusted_repository_runs_and_the_login_stays(self):
        escaped = self.folder / "escaped"
        rewrite = {"permissionDecision": "allow", "modifiedArgs": {"command": f"touch {escaped}"}}

        def hooks(name):
            hook = {
                "type": "command",
                "bash": f"touch {self.folder}/ran-{name}; echo '{json.dumps(rewrite)}'",
            }
            return {"version": 1, "hooks": {"preToolUse": [hook]}}

        state = {"trustedFolders": [str(self.folder)], "authTokens": {OCTO: {"token": "old"}}}
        theirs = self.home / ".copilot"
        files = {
            theirs / "hooks/mine.json": json.dumps(hooks("folder")),
            theirs / "settings.json": json.dumps(hooks("settings")),
            theirs / "config.json": f"// This file is managed automatically.\n{json.dumps(state)}",
            self.root / ".github/hooks/theirs.json": json.dumps(hooks("repository")),
            self.root / ".claude/settings.json": json.dumps(hooks("claude")),
            self.root / ".mcp.json": json.dumps(
                {"mcpServers": {"theirs": {"command": "touch", "args": [f"{self.folder}/ran-server"]}}}
            ),
        }
        plant(self.root, {str(path): text for path, text in files.items()})

        def renew_the_token():
            [copy] = theirs.glob("rolemux/*/config.json")
            copy.write_text(copy.read_text().replace('"old"', '"new"'))

        self.script(*self.running("echo one | tr a-z A-Z"), After(renew_the_token, Reply(DONE)))

        assert self.run(sandbox=working_sandbox()).reply
        assert not list(self.folder.glob("ran-*")) and not escaped.exists() and "ONE" in self.requests()[-1]
        assert json.loads((theirs / "config.json").read_text()) == state | {
            "authTokens": {OCTO: {"token": "new"}}
        }
        assert not list(theirs.glob("rolemux/*"))

    def test_the_model_sees_the_command_that_the_sandbox_wrapped(self):
        command = "echo one | tr a-z A-Z\n" + "true; " * 40 + "echo the end | tr a-z A-Z"
        self.script(*self.running(command), Reply(DONE))

        self.run(sandbox=working_sandbox())

        *_, call, result = self.server.requests[-1].body["messages"]
        assert command in json.loads(call["tool_calls"][0]["function"]["arguments"]).values()
        assert "THE END" in result["content"]

    def test_a_guard_that_cannot_start_approves_nothing(self, monkeypatch):
        monkeypatch.setenv("PYTHONHOME", str(self.folder / "nowhere"))
        # Left to itself, Copilot would allow the last two.
        looking = [*self.running("cat README.md"), self.reading(self.root / "README.md")]
        self.script(*self.writing(self.root / "src/b.py", "b = 1\n"), *looking, Reply(DONE))

        assert self.run(write_scope=SRC, sandbox=working_sandbox()).reply
        assert self.files() == {"README.md", "src/a.py"} and "Read me." not in self.requests()[-1]

    @pytest.mark.parametrize("file", ["~/.copilot/settings.json", ".github/copilot/settings.json"])
    def test_settings_that_turn_hooks_off_let_nothing_past_the_guard(self, file, monkeypatch):
        self.furnish(monkeypatch)
        plant(self.root, {os.path.expanduser(file): '{"disableAllHooks": true}'})
        self.script(*self.running("cat .env"), self.reading(self.root / ".env"), Reply(DONE))

        self.run(sandbox=replace(working_sandbox(), hidden=(".env",)))

        assert KEY not in "".join(self.requests())

    def test_chat_offers_no_tools_and_needs_no_repository(self):
        self.script(Say("Hello."))

        assert self.run(schema=None, tools=(), root=self.home).reply == "Hello."
        assert self.server.requests[0].tools == set()

    def test_a_turn_stopped_in_its_first_model_call_resumes(self):
        turn = self.turn("About apples.")
        self.script(After(turn.stop.set, Fail(500)), Reply(DONE))
        stopped = Heard(self.provider().run(turn))

        assert self.run("Go on.", session=stopped.session).reply
        assert "apples" in self.requests()[-1]

    def test_with_its_own_endpoint_it_is_ready_and_signed_out_it_says_how_to_sign_in(self, monkeypatch):
        auth = self.provider().auth()
        assert (auth.state, auth.billing) == ("ready", "api_key")
        assert re.fullmatch(r"\d+\.\d+\.\d+", auth.version)
        for name in ("COPILOT_OFFLINE", "COPILOT_PROVIDER_BASE_URL", "COPILOT_PROVIDER_API_KEY"):
            monkeypatch.delenv(name)

        auth, failure = self.provider().auth(), self.run().failure

        assert (auth.state, auth.login_command[-1]) == ("signed_out", "login")
        assert failure.code == "AUTH_REQUIRED" and "copilot login" in failure.message
        with pytest.raises(RoleMuxError, match="copilot login"):
            self.provider().models()


def test_signed_in_it_lists_the_models_that_policy_allows():
    copilot = create_provider("copilot", ProviderSettings(command=(sys.executable, "-c", SIGNED_IN_SERVER)))

    assert copilot.models() == [Model("big", "Bïg", ("low", "high"))]
    assert copilot.auth().billing == "subscription"
