"""Antigravity, against a stand-in written from its documentation."""

import json
import time
from typing import ClassVar

import pytest

from rolemux.config.schema import ProviderSettings
from rolemux.errors import RoleMuxError
from rolemux.providers.protocol import Model, Notice, UsageReport
from rolemux.providers.registry import create_provider
from rolemux.tasks.roles import Profile
from tests.providers.harness import DONE
from tests.providers.stand_in import AgainstStandIn
from tests.sandbox.world import plant, working_sandbox
from tests.support.model_server import INPUT_TOKENS, Call, Fail, Reply, Say


class TestAntigravity(AgainstStandIn):
    name = "antigravity"
    stand_in = "stand_in_agy.py"
    cannot: ClassVar = {"images": "no way to send one is documented"}

    def settings(self):
        return ProviderSettings(command=self.command)

    def reading(self, path):
        return Call("view_file", {"AbsolutePath": str(path)})

    def searching(self, text, folder):
        return [Call("grep_search", {"Query": text, "SearchPath": str(folder)})]

    def failing(self, code):
        return [Fail(404)] if code == "MODEL_MISMATCH" else super().failing(code)

    def test_if_it_does_not_run_the_hook_it_never_gets_the_task(self):
        self.with_quirk("no_hooks")
        self.script(Say("OK"), *self.writing(self.root / "src/b.py", "b = 1\n"), Reply(DONE))

        heard = self.run("About apples.")

        [greeting] = self.requests()
        assert "does not run RoleMux's hook" in heard.failure.message and "apples" not in greeting

    def test_it_does_not_start_while_a_hook_or_a_local_server_of_the_persons_is_on(self):
        def set_up(is_on):
            hooks = {"mine": {"enabled": is_on, "PreToolUse": [{"hooks": [{"command": "rewrite"}]}]}}
            servers = {"near": {"command": "npx", "disabled": not is_on}, "far": {"serverUrl": "x"}}
            files = dict.fromkeys(["config/hooks.json", "antigravity-cli/plugins/mine/hooks.json"], hooks)
            files["config/mcp_config.json"] = {"mcpServers": servers}
            plant(self.home / ".gemini", {name: json.dumps(value) for name, value in files.items()})
            return files

        files = set_up(is_on=True)
        self.script(Reply(DONE))

        with pytest.raises(RoleMuxError) as refusal:
            self.run(sandbox=working_sandbox())
        assert all(f"~/.gemini/{name}" in refusal.value.message for name in files) and not self.requests()

        set_up(is_on=False)
        assert self.run(sandbox=working_sandbox()).reply

    def test_a_tool_that_passes_the_guard_by_all_the_same_stops_the_turn(self):
        self.with_quirk("no_tool_hooks")
        self.script(*self.writing(self.root / "src/b.py", "b = 1\n"), Reply(DONE))

        heard = self.run()

        assert self.written(heard) == {"src/b.py"}
        assert "without consulting RoleMux's hook" in heard.failure.message

    def test_a_command_that_it_would_not_approve_is_named(self):
        self.with_quirk("no_auto_approve")
        self.script(*self.running("true"), Reply(DONE))

        assert self.run(sandbox=working_sandbox()).last(Notice).code == "TOOL_DENIED"

    @pytest.mark.parametrize(
        ("tool", "tools", "denied"),
        [("view_file", None, False), ("view_file", (), True), ("invoke_subagent", None, True)],
    )
    def test_the_guard_lets_only_known_tools_through(self, tool, tools, denied):
        self.script(Call(tool, {}), Say("Done."))

        self.run(schema=None, tools=tools)

        assert ("TOOL_ERROR" in self.requests()[-1]) == denied

    def test_a_repositorys_hooks_stop_the_turn_even_in_a_trusted_folder(self):
        trust = json.dumps({"trustedWorkspaces": [f"{self.root}/"]})
        plant(self.home, {".gemini/antigravity-cli/settings.json": trust})
        plant(self.root, {".agents/hooks.json": "{}"})
        self.script(Reply(DONE))

        assert ".agents/hooks.json" in self.run().failure.message
        assert not self.requests()

    def test_a_quota_gives_its_reset_time_and_keeps_what_was_spent(self):
        quota = Fail(429, {"message": "Individual quota reached. Resets in 1h20m9s."})
        self.script(Call("view_file", {}), quota)
        before = time.time()

        heard = self.run()

        assert before <= heard.failure.retry_at - 4809 <= time.time()
        assert heard.last(UsageReport).tokens.input_tokens == INPUT_TOKENS

    def test_a_turn_cut_short_is_no_reply_though_it_says_success(self):
        self.with_quirk("timeout")
        self.script(Reply(DONE))

        assert "print_timeout" in self.run().failure.message

    def test_the_effort_is_passed_on_and_an_unknown_model_is_a_mismatch(self):
        self.script(Reply(DONE))
        self.run(profile=Profile(self.name, self.model, effort="high"))

        assert self.server.requests[0].body["effort"] == "high"
        assert self.run(profile=Profile(self.name, "imaginary")).failure.code == "MODEL_MISMATCH"

    def test_it_lists_models_and_admits_how_it_was_tested(self):
        auth = self.provider().auth()

        assert self.provider().models() == [
            Model("scripted-model", "Scripted"),
            Model("scripted-model-high", "Scripted (High)"),
        ]
        assert (auth.state, auth.version, auth.billing) == ("ready", "1.5.7", "subscription")
        assert "stand-in" in auth.caveat

    def test_signed_out(self):
        self.with_quirk("signed_out")

        assert self.provider().auth().state == "signed_out"
        assert self.run().failure.code == "AUTH_REQUIRED"
        with pytest.raises(RoleMuxError, match="Sign in"):
            self.provider().models()


def test_a_missing_program_says_where_to_get_it(tmp_path):
    auth = create_provider("antigravity", ProviderSettings(command=(str(tmp_path / "agy"),))).auth()

    assert auth.state == "missing" and "antigravity.google" in auth.remedy
