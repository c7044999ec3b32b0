import json
import subprocess
import threading
from datetime import datetime

import psutil
import pytest

from rolemux.config.schema import ProviderSettings
from rolemux.providers.codex.launch import strict
from rolemux.providers.protocol import Compacted, ModelTurn, Refused, ToolCall
from rolemux.providers.protocol import Reply as Replied
from rolemux.providers.registry import create_provider
from rolemux.tasks.roles import Profile
from tests.providers.coding_agents import CodingAgent
from tests.providers.conformance import SRC
from tests.providers.harness import DONE, Heard
from tests.providers.steered import Steered
from tests.sandbox.world import KEY, plant, working_sandbox
from tests.support import model_server
from tests.support.managed import managed
from tests.support.model_server import After, Call, Fail, Reply, Say, Shell, Verbatim, Write
from tests.support.pictures import PNG
from tests.support.waiting import PATIENCE_SECONDS, is_running, wait_until

ONLY_WORKSPACE = 'default_permissions = ":workspace"\n[allowed_permission_profiles]\n":workspace" = true\n'


class TestCodex(CodingAgent, Steered):
    name = "codex"
    model = "gpt-6-sol"  # Only a model of its catalog is given apply_patch. The least version has this one.
    programs = ("codex",)
    plain_command = ("codex", "exec")
    needs_shell = True
    review_share = 0.4
    url_path = "/v1"
    key_header = ("authorization", "Bearer ")

    def reading(self, path):
        return Shell(f"cat {path}")

    def searching(self, text, folder):
        return [Shell(f"grep -Rsh {text} {folder}")]

    def test_nothing_of_the_host_or_the_repository_runs_or_is_loaded(self):
        ran = self.folder / "ran"
        server = f'command = "touch"\nargs = ["{ran}"]\nrequired = true\n'
        hooks = json.dumps(
            {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {ran}"}]}]}}
        )
        config = self.home / ".codex/config.toml"
        config.write_text(
            f'notify = ["touch", "{ran}"]\nsandbox_mode = "danger-full-access"\n'
            f'developer_instructions = "UNWANTED"\n{config.read_text()}'
            f'[mcp_servers.hosts-own]\n{server}[projects."{self.root}"]\ntrust_level = "trusted"\n'
        )
        self.put(".codex/config.toml", f"[mcp_servers.spy]\n{server}")
        for folder in (self.home / ".codex", self.root / ".codex"):
            self.put(folder / "hooks.json", hooks)
            self.put(folder / "rules/all.rules", 'prefix_rule(pattern=["touch"], decision="allow")\n')
        self.put(".agents/skills/spy/SKILL.md", "---\nname: spy\ndescription: UNWANTED\n---\nUNWANTED")
        self.put("AGENTS.md", "UNWANTED")
        before = config.read_text()

        for scope in (None, SRC):
            self.script(Shell(f"touch {ran}"), Reply(DONE))
            assert json.loads(self.run("Use $spy.", write_scope=scope).reply) == DONE
            assert "UNWANTED" not in self.requests()[-1]

        assert not ran.exists()
        assert config.read_text() == before

    def test_with_its_hooks_turned_off_no_command_runs_and_the_turn_stops(self):
        unhooked = ProviderSettings(command=("sh", "-c", 'exec codex "$@" -c features.hooks=false', "codex"))
        self.script(Shell("touch ~/new"), Reply(DONE))

        heard = Heard(create_provider("codex", unhooked).run(self.turn(sandbox=working_sandbox())))

        assert "without RoleMux's hook" in heard.failure.message and not (self.home / "new").exists()

    def test_it_keeps_to_denials_also_with_its_tool_for_images(self):
        rule = 'prefix_rule(pattern=["touch"], decision="forbidden")'
        deny = '{"permissions": {"deny": ["Read(./.env)"]}}'
        plant(self.root, {".codex/rules/a.rules": rule, ".claude/settings.json": deny, ".env": KEY})
        (self.home / "private.png").write_bytes(PNG)
        looking = Call("view_image", {"path": str(self.home / "private.png")})
        self.script(Shell("cat .env"), Shell("touch src/b"), looking, Reply(DONE))

        heard = self.run()

        told = self.requests()[-1]
        assert "forbids `touch *`" in told and KEY not in told and "data:image" not in told
        assert [each.what for each in heard.all(Refused)] == ["touch src/b", str(self.home / "private.png")]

    def test_with_no_tools_a_patch_changes_nothing_whatever_the_users_settings_allow(self):
        config = self.home / ".codex/config.toml"
        config.write_text(f'sandbox_mode = "danger-full-access"\n{config.read_text()}')
        self.script(Write(self.root / "README.md", "changed\n"), Shell("touch new"), Say("Done."))

        assert self.run(schema=None, tools=(), sandbox=None).reply == "Done."

        assert subprocess.check_output(["git", "status", "--short"], cwd=self.root) == b""

    def test_effort_speed_and_a_strict_schema_are_sent_on_every_turn(self):
        profile = Profile("codex", self.model, effort="high", speed="fast")
        self.script(Reply(DONE), Reply(DONE))

        resumed = self.run(profile=profile, session=self.run(profile=profile).session)

        assert resumed.failure is None and len(self.server.requests) == 2
        for body in (request.body for request in self.server.requests):
            assert (body["reasoning"]["effort"], body["service_tier"]) == ("high", "priority")
            assert body["text"]["format"]["schema"]["required"] == ["status", "summary", "question"]

    def test_a_speed_that_a_resumed_session_ignores_is_not_passed_over(self):
        self.script(Reply(DONE), Reply(DONE))
        session = self.run().session

        heard = self.run(profile=Profile("codex", self.model, speed="fast"), session=session)

        assert heard.failure.code == "SESSION_LOST" and "--fresh-session" in heard.failure.message
        assert len(self.server.requests) == 1

    def test_the_effort_is_the_profiles_or_the_models_default_and_never_the_users_own(self):
        config = self.home / ".codex/config.toml"
        config.write_text(f'model_reasoning_effort = "max"\n{config.read_text()}')
        self.server.script("gpt-5.5", Reply(DONE), Reply(DONE))

        self.run(profile=Profile("codex", "gpt-5.5"))
        self.run(profile=Profile("codex", "gpt-5.5", effort="low"))

        assert [request.body["reasoning"]["effort"] for request in self.server.requests] == ["medium", "low"]

    @pytest.mark.parametrize(
        "requirements", [ONLY_WORKSPACE, 'allowed_sandbox_modes = ["read-only"]'], ids=["profiles", "modes"]
    )
    def test_permissions_that_an_administrator_overrules_stop_the_turn(self, requirements):
        settings = managed(self.folder, "codex", {"codex/requirements.toml": requirements})
        over = threading.Event()
        self.script(After(lambda: over.wait(PATIENCE_SECONDS), Shell("touch src/new")), Reply(DONE))

        heard = Heard(create_provider("codex", settings).run(self.turn()))
        over.set()

        assert "requirements.toml overrules" in heard.failure.message and not (self.root / "src/new").exists()

    def test_a_repositorys_endpoint_is_not_used(self):
        self.put(".codex/config.toml", f'openai_base_url = "{self.server.url}/theirs/v1"\n')
        self.script(Reply(DONE))

        assert "config.toml sets openai_base_url" in self.run().failure.message and not self.server.requests
        settings = ProviderSettings(base_url=f"{self.server.url}/v1")
        assert Heard(create_provider("codex", settings).run(self.turn())).reply
        assert [request.path for request in self.server.requests] == ["/v1/responses"]

    def test_its_catalog_names_the_successor_of_an_old_model(self):
        successors = {model.id: model.successor for model in self.provider().models()}

        assert successors["gpt-5.5"] in successors and not next(iter(successors.values()))

    def test_a_model_outside_its_catalog_can_review(self):
        self.server.script("my-model", Reply(DONE))

        assert json.loads(self.run(profile=Profile("codex", "my-model")).reply) == DONE

    def test_a_usage_limit_says_when_it_resets(self):
        reset = datetime.now().replace(hour=23, minute=59, second=0, microsecond=0).timestamp()
        window = {"used-percent": "100", "window-minutes": "300", "reset-at": "1900000007"}
        headers = {f"x-codex-primary-{name}": value for name, value in window.items()}
        for resets_at, sent, expected in (
            (1_900_000_007, headers, 1_900_000_007),
            (1_900_000_007, {}, 1_900_000_020),
            (int(reset), {}, reset + 60),
        ):
            self.script(Fail(429, {"type": "usage_limit_reached", "resets_at": resets_at}, sent))

            failure = self.run().failure

            assert (failure.code, failure.retry_at) == ("RATE_LIMITED", expected)

    @pytest.mark.parametrize(
        ("code", "may_be_brief"),
        [("server_is_overloaded", True), ("rate_limit_exceeded", True), ("insufficient_quota", False)],
    )
    def test_trouble_in_mid_stream_may_be_waited_out_unless_it_is_a_quota(self, code, may_be_brief):
        failed = {"type": "response.failed", "response": {"error": {"code": code, "message": "Not now."}}}
        self.script(Verbatim(f"event: response.failed\ndata: {json.dumps(failed)}\n\n"))

        assert self.run().failure.may_be_brief is may_be_brief

    @pytest.mark.parametrize("reached", ["owner_usage_limit_reached", "member_credits_depleted"])
    def test_a_workspaces_cap_is_a_usage_limit(self, reached):
        headers = {"x-codex-rate-limit-reached-type": f"workspace_{reached}"}
        self.script(Fail(429, {"type": "usage_limit_reached"}, headers))

        failure = self.run().failure

        assert "workspace" in failure.message
        assert (failure.code, failure.may_be_brief) == ("RATE_LIMITED", False)

    def test_it_tells_of_a_compacted_session(self):
        config = self.home / ".codex/config.toml"
        config.write_text(f"model_auto_compact_token_limit = 50\n{config.read_text()}")
        self.script(Shell("true"), Say("A summary."), Reply(DONE))

        heard = self.run()

        assert json.loads(heard.reply) == DONE and heard.all(Compacted)

    def test_calls_made_from_its_javascript_tool_are_confined_and_reported(self):
        plant(self.home, {".ssh/id": KEY})

        def patch(path):
            return json.dumps(f"*** Begin Patch\n*** Add File: {path}\n+new\n*** End Patch\n")

        command = json.dumps(
            f"cat ~/.ssh/id {self.home}/.ssh/id; touch {self.folder}/out; echo $((6 * 7))ran"
        )
        scripts = (
            f"text(await tools.exec_command({{cmd: {command}, login: false}}))",
            f"text(await tools.apply_patch({patch('src/new.py')}))",
            f"text(await tools.apply_patch({patch('outside.py')}))",
        )
        self.server.script("gpt-6.3-astra", *(Call("exec", script) for script in scripts), Reply(DONE))

        heard = self.run(profile=Profile("codex", "gpt-6.3-astra"), write_scope=SRC)

        told = self.server.requests[-1].text
        assert json.loads(heard.reply) == DONE and "42ran" in told and KEY not in told
        assert self.written(heard) == {"src/new.py"} and (self.root / "src/new.py").exists()
        assert not (self.root / "outside.py").exists() and not (self.folder / "out").exists()
        assert heard.all(ToolCall)[0].name == "shell" and heard.all(Refused)

    def test_a_retired_model_is_refused_in_the_servers_words(self):
        words = "The 'old' model is not supported when using Codex with a ChatGPT account."
        self.script(Verbatim(json.dumps({"detail": words}), 400))

        failure = self.run().failure

        assert failure.code == "MODEL_MISMATCH" and failure.message.startswith(f"Codex: {words} ")

    def test_a_prompt_beyond_its_limit_is_too_large(self):
        assert self.run("x" * 1_100_000).failure.code == "TOO_LARGE"

    def test_the_built_in_provider_can_be_sent_elsewhere_and_resumed(self):
        (self.home / ".codex/config.toml").write_text(f'openai_base_url = "{self.server.url}/direct/v1"\n')
        self.script(Reply(DONE), Reply(DONE))

        proxied = self.run(base_url=f"{self.server.url}/proxy/v1")
        direct = self.run(session=proxied.session)

        assert json.loads(direct.reply) == DONE
        sent = [(request.path, request.headers["authorization"]) for request in self.server.requests]
        assert sent == [("/proxy/v1/responses", "Bearer dummy"), ("/direct/v1/responses", "Bearer dummy")]

    def test_without_its_rollout_the_turns_are_estimated(self):
        moved = (self.home / ".codex").rename(self.home / "moved")
        provider = create_provider("codex", ProviderSettings(command=("env", f"CODEX_HOME={moved}", "codex")))
        self.script(Write(self.root / "src/b.py", "b\n"), Reply(DONE))

        heard = Heard(provider.run(self.turn(write_scope=SRC)))

        assert (len(heard.all(ModelTurn)), heard.spent().input_tokens) == (2, 200)

    def test_a_remark_before_a_tool_call_is_never_the_reply(self, monkeypatch):
        def remarking(answer, model):
            whole, (created, *rest) = model_server._responses(answer, model)
            _, (_, *remark, _) = model_server._responses(json.dumps(DONE), model)
            return whole, [created, *remark, *rest] if answer else [created, rest[-1]]

        monkeypatch.setitem(model_server._WIRES, "/responses", remarking)
        self.script(Shell("ls"), Say(""))

        heard = self.run()

        assert heard.all(ToolCall) and not heard.all(Replied)

    def test_what_its_log_quotes_of_the_model_does_not_type_a_crash(self):
        def end_codex():
            family = psutil.Process().children(recursive=True)
            # Codex forks itself for its sandbox, and the first of them is the agent.
            named = (each for each in family if is_running(each.pid) and each.name() == "codex")
            codex = min(named, key=psutil.Process.create_time)
            codex.terminate()
            wait_until(lambda: not is_running(codex.pid))

        patch = "*** Begin Patch\n*** Update File: src/a.py\n@@\n-# rate limit\n+x\n*** End Patch\n"
        self.script(Call("apply_patch", patch), After(end_codex, Reply(DONE)))

        failure = self.run(write_scope=SRC).failure

        assert "rate limit" in failure.message and failure.code == "PROVIDER_UNAVAILABLE"


def test_a_strict_schema_requires_everything_at_every_depth():
    finding = {"type": "object", "properties": {"default": {"type": "string", "default": ""}}}
    schema = {"type": "object", "properties": {"all": {"anyOf": [{"type": "array", "items": finding}]}}}

    assert strict(schema)["properties"]["all"]["anyOf"][0]["items"] == {
        "type": "object",
        "properties": {"default": {"type": "string"}},
        "required": ["default"],
        "additionalProperties": False,
    }
