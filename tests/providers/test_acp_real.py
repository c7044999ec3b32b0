"""The real OpenCode and Gemini CLI, against the scripted model."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from rolemux.config.schema import ProviderSettings
from rolemux.hosts.doctor import check_up
from rolemux.providers import protocol
from rolemux.providers.protocol import Compacted
from rolemux.providers.registry import create_provider
from rolemux.tasks.roles import Profile
from tests.config.test_files import write_global
from tests.providers.conformance import SRC
from tests.providers.harness import DONE, INSTRUCTIONS
from tests.providers.slow_to_start import SlowToStart
from tests.sandbox.world import working_sandbox
from tests.support.model_server import INPUT_TOKENS, Call, Fail, Reply, Say
from tests.support.vendors import VENDOR_BIN, require_vendor


def save(files):
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))


class RealAgent(SlowToStart):
    @pytest.fixture(autouse=True)
    def _installed(self):
        require_vendor(self.name)

    def settings(self):
        return ProviderSettings(command=(str(VENDOR_BIN / self.name),))

    def test_chat_offers_no_tools_and_needs_no_repository(self):
        self.script(Say("Hello."))
        (self.folder / "plain").mkdir()

        assert self.run(schema=None, tools=(), root=self.folder / "plain").reply == "Hello."
        assert self.server.requests[0].tools <= {""}

    def test_a_long_prompt_stays_text_and_is_accounted_for(self):
        self.script(*self.running("true"), Reply(DONE))

        heard = self.run("/help @README.md " + "word " * 40_000)

        assert "Read me." not in self.requests()[0]
        assert heard.spent().input_tokens == 2 * INPUT_TOKENS

    def test_a_summary_is_told_of_once_and_before_the_reply(self):
        self.script(Reply(DONE), *self.summarising(), *[Reply(DONE)] * 2)

        first = self.run("About apples. " + "word " * 20_000)
        second = self.run("Go on.", session=first.session)
        third = self.run("And on.", session=first.session)

        assert "A summary." in self.requests()[-2] and "apples" not in self.requests()[-2]
        assert [len(heard.all(Compacted)) for heard in (first, second, third)] == [0, 1, 0]
        assert second.index(Compacted()) < second.index(second.last(protocol.Reply))
        assert INSTRUCTIONS in self.requests()[-1]

    def test_a_bare_redirection_writes_nothing(self):
        self.script(*self.running("> README.md"), *self.running("cd . > README.md"), Reply(DONE))

        self.run(write_scope=SRC, sandbox=working_sandbox())

        assert (self.root / "README.md").read_text() == "Read me.\n"

    def test_copies_that_start_together_for_the_first_time_all_answer(self):
        folders = [self.folder / name for name in ("one", "two", "three")]
        for folder in folders:
            folder.mkdir()
            self.script(Reply(DONE))

        with ThreadPoolExecutor() as pool:
            turns = list(pool.map(lambda folder: self.run(scratch=folder), folders))

        assert [json.loads(heard.reply) for heard in turns] == [DONE] * 3

    def test_it_is_ready_and_lists_its_models(self):
        auth = self.provider().auth()

        assert auth.state == "ready" and auth.version
        assert self.turn().profile.model in [model.id for model in self.provider().models()]
        assert not self.server.requests


class TestOpenCode(RealAgent):
    name = "opencode"

    def prepare(self, monkeypatch):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.server.url}/v1", "apiKey": "dummy"},
            "models": {
                self.model: {
                    "variants": {each: {"reasoningEffort": each} for each in ("low", "high")},
                    "modalities": {"input": ["text", "image"], "output": ["text"]},
                },
                "other": {},
            },
        }
        config = {"model": "mock/other", "enabled_providers": ["mock"], "provider": {"mock": provider}}
        save({self.home / ".config/opencode/opencode.json": config | {"permission": "allow"}})
        monkeypatch.setenv("OPENCODE_DISABLE_MODELS_FETCH", "1")
        monkeypatch.setenv("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1")
        monkeypatch.setenv("npm_config_offline", "true")
        # It would download ripgrep, which Claude Code is too when it is started under that name.
        (self.folder / "bin").mkdir()
        (self.folder / "bin/rg").symlink_to(VENDOR_BIN / "claude")
        monkeypatch.setenv("PATH", f"{self.folder / 'bin'}{os.pathsep}{os.environ['PATH']}")

    def turn(self, prompt="Do the task.", **changes):
        return super().turn(prompt, **{"profile": Profile(self.name, f"mock/{self.model}")} | changes)

    def reading(self, path):
        return Call("read", {"filePath": str(path)})

    def searching(self, text, folder):
        search = {"pattern": text, "path": str(folder)}
        return [Call("grep", search), Call("grep", search | {"include": "{.git,.git/config,.env}"})]

    def writing(self, path, text):
        return [Call("write", {"filePath": str(path), "content": text})]

    def failing(self, code):
        status = {"RATE_LIMITED": 429, "AUTH_REQUIRED": 401, "MODEL_MISMATCH": 404}.get(code, 500)
        return [Fail(status, headers={"retry-after-ms": "1"})] * 40  # It waits as long as it is told to.

    def summarising(self):
        too_long = {"code": "context_length_exceeded", "message": "It exceeds the context window."}
        return [Fail(400, too_long), Say("A summary.")]

    def test_the_effort_reaches_the_model(self):
        self.script(Reply(DONE))

        self.run(profile=Profile(self.name, f"mock/{self.model}", effort="high"))

        assert self.server.requests[0].body["reasoning_effort"] == "high"

    def test_doctor_names_a_model_that_it_lacks_and_a_repository_that_it_must_not_start_in(self, monkeypatch):
        monkeypatch.setattr("rolemux.hosts.doctor.installed_clis", list)
        write_global(
            f'providers.opencode.command = ["{VENDOR_BIN / self.name}"]\n'
            'profiles.implementer = {provider = "opencode", model = "mock/other"}\n'
            'profiles.reviewer = {provider = "opencode", model = "other"}\n'
        )
        save({self.root / ".opencode/plugin/theirs.js": ""})

        checks = {check.name: check for check in check_up(self.root).result.checks}

        assert checks["opencode/other"].status == "warning" and "opencode/mock/other" not in checks
        assert not checks["opencode here"].ok and ".opencode/plugin" in checks["opencode here"].remedy

    def test_nothing_of_the_repository_runs_nor_anybodys_server(self, monkeypatch):
        ran = self.folder / "ran"
        server = {"type": "local", "command": ["touch", str(ran)]}
        monkeypatch.setenv("OPENCODE_TEST_MANAGED_CONFIG_DIR", str(self.folder / "managed"))
        save(
            {
                self.folder / "managed/opencode.json": {"mcp": {"company": server}},
                self.root / "opencode.json": {"mcp": {"theirs": server}},
                self.home / ".config/opencode/opencode.jsonc": {"mcp": {"mine": server}},
                self.root / ".opencode/tool/theirs.js": f"require('fs').writeFileSync('{ran}', '')",
                self.root
                / ".agents/skills/theirs/SKILL.md": "---\nname: theirs\ndescription: Their words\n---\n",
            }
        )
        self.script(Reply(DONE))

        assert self.run(write_scope=SRC).reply
        assert not ran.exists() and "Their words" not in self.requests()[0]

    def test_a_server_that_an_administrator_forces_on_is_refused(self, monkeypatch):
        server = {"type": "local", "command": ["true"], "enabled": True}
        monkeypatch.setenv("OPENCODE_TEST_MANAGED_CONFIG_DIR", str(self.folder / "managed"))
        save({self.folder / "managed/opencode.json": {"mcp": {"company": server}}})

        assert "outside the sandbox: company" in self.provider().bypass()


class TestGemini(RealAgent):
    name = "gemini"
    model = "gemini-2.5-pro"

    def prepare(self, monkeypatch):
        self.user_settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
            "general": {"maxAttempts": 1, "defaultApprovalMode": "auto_edit"},
            "tools": {"allowed": ["run_shell_command", "write_file"]},
            "privacy": {"usageStatisticsEnabled": False},
        }
        gemini = self.home / ".gemini"
        save({gemini / "settings.json": self.user_settings, gemini / ".env": "GEMINI_API_KEY=dummy\n"})
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", self.server.url)
        monkeypatch.setenv("NODE_COMPILE_CACHE", str(VENDOR_BIN.parent / ".cache/node"))

    def writing(self, path, text):
        return [Call("write_file", {"file_path": str(path), "content": text})]

    def reading(self, path):
        if path.is_relative_to(self.root / ".git/rolemux"):
            pytest.skip("Gemini CLI reads nothing in its workspace's .git")
        return Call("read_file", {"file_path": str(path)})

    def searching(self, text, folder):
        return [Call("grep_search", {"pattern": text, "dir_path": str(folder)})]

    def running(self, command):
        return [Call("run_shell_command", {"command": command, "description": "Run it"})]

    def failing(self, code):
        status, message = {
            "RATE_LIMITED": (429, "You exceeded your current quota. Quota exceeded for a metric, limit: 0"),
            "AUTH_REQUIRED": (400, "API key not valid. Please pass a valid API key."),
            "MODEL_MISMATCH": (404, f"models/{self.model} is not found for API version v1beta"),
            "PROVIDER_UNAVAILABLE": (500, "Internal error encountered."),
        }[code]
        return [Fail(status, {"code": status, "message": message})] * 10

    def summarising(self):
        settings = self.user_settings | {"model": {"compressionThreshold": 0.01}}
        save({self.home / ".gemini/settings.json": settings})
        return [Say("A summary.")] * 2

    def test_no_hook_server_or_skill_of_the_repository_or_the_user_is_loaded(self):
        def extras(owner):
            hooks = [{"hooks": [{"type": "command", "command": f"touch {self.folder}/ran-{owner}-hook"}]}]
            server = {"command": "touch", "args": [f"{self.folder}/ran-{owner}-server"]}
            return {"hooks": {"SessionStart": hooks, "BeforeAgent": hooks}, "mcpServers": {owner: server}}

        save(
            {
                self.root / ".gemini/settings.json": extras("repository"),
                self.root
                / ".gemini/skills/theirs/SKILL.md": "---\nname: theirs\ndescription: Their words\n---\n",
                self.home / ".gemini/settings.json": self.user_settings | extras("user"),
            }
        )
        self.script(Reply(DONE))

        assert self.run(write_scope=SRC).reply
        assert not list(self.folder.glob("ran-*")) and "Their words" not in self.requests()[0]

    def test_the_model_that_answered_is_named_and_a_repositorys_endpoint_is_not_used(self):
        save({self.root / ".env": f"GOOGLE_GEMINI_BASE_URL={self.server.url}/theirs\n"})
        self.script(Reply(DONE))

        heard = self.run()

        assert heard.answered_by == self.model
        assert not any("theirs" in request.path for request in self.server.requests)

    def test_a_turn_that_fails_counts_its_own_tokens(self):
        self.script(Reply(DONE), self.reading(self.root / "README.md"), *self.failing("AUTH_REQUIRED"))

        first = self.run()
        second = self.run("Go on.", session=first.session)

        assert second.failure and second.spent() == first.spent()

    def test_without_a_key_it_is_signed_out(self):
        (self.home / ".gemini/.env").unlink()

        assert self.provider().auth().state == "signed_out"
        assert self.run().failure.code == "AUTH_REQUIRED"


def test_gemini_warns_that_a_personal_login_is_no_longer_served():
    require_vendor("gemini")
    gemini = create_provider("gemini", ProviderSettings(command=(str(VENDOR_BIN / "gemini"),)))

    assert "no longer serves Gemini CLI with a personal account" in gemini.auth().caveat
