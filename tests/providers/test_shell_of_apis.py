"""The `shell` tool is the same for all model APIs, so one of each wire format stands for them."""

import sys

from msgspec.structs import replace

from rolemux.sandbox.policy import Sandbox
from rolemux.tasks.scope import Scope
from tests.providers.confined import Confined, ConfinedInParallel
from tests.providers.harness import DONE
from tests.providers.steered import Steered
from tests.sandbox.world import KEY, listening, plant, working_sandbox
from tests.support.model_apis import ApiHarness
from tests.support.model_server import Call, Reply


class ApiShell(ApiHarness, Confined):
    def commanding(self, command, **more):
        return [Call("shell", {"command": command, **more})]


class TestOpenAi(ApiShell, ConfinedInParallel, Steered):
    name = "openai"

    def test_a_command_has_a_time_limit_and_bounded_output(self):
        self.script(*self.commanding("seq 1000000; sleep 300", timeout_seconds=1), Reply(DONE))

        self.run(sandbox=working_sandbox())

        assert "Stopped after 1 seconds" in self.requests()[-1] and len(self.requests()[-1]) < 60_000

    def test_only_a_generator_that_an_implementer_types_exactly_reaches_the_opened_hosts(self):
        with listening() as registry:
            host = f"localhost:{registry.address[1]}"
            fetching = f"import urllib.request as u; u.urlopen('http://{host}', timeout=1)"
            generator = f'no_proxy= NO_PROXY= python3 -c "{fetching}"'
            given = {"sandbox": replace(working_sandbox(), hosts=(host,)), "generators": (generator,)}
            implementer = {"write_scope": Scope(("src",)), **given}
            reached = []
            for command, rights in (
                (f"{generator}; true", implementer),
                (generator, given),
                (generator, implementer),
            ):
                self.script(*self.commanding(command), Reply(DONE))
                self.run(**rights)
                reached.append(registry.was_reached)

        assert reached == [False, False, True] or sys.platform == "darwin"

    def test_with_the_sandbox_off_a_command_has_the_users_rights(self):
        self.script(*self.commanding("touch ~/new"), Reply(DONE))

        self.run(sandbox=Sandbox(kind="off"))

        assert (self.home / "new").exists() and "with no sandbox" in self.requests()[0]

    def test_with_confined_checks_no_file_tool_changes_the_setting(self):
        self.script(*self.writing(self.root / ".rolemux.toml", ""), Reply(DONE))

        self.run(sandbox=working_sandbox(), write_scope=Scope(("**",)))

        assert "deny rule" in self.requests()[-1] and not (self.root / ".rolemux.toml").exists()

    def test_the_file_tools_keep_to_a_deny_rule_with_no_sandbox_too(self):
        plant(
            self.root, {"key.txt": KEY, ".claude/settings.json": '{"permissions": {"deny": ["Read(key.*)"]}}'}
        )
        self.script(Call("read_file", {"path": "key.txt"}), Call("search", {"text": "planted"}), Reply(DONE))

        self.run()

        assert "deny rule" in self.requests()[-1] and KEY not in self.requests()[-1]


class TestAnthropic(ApiShell, Steered):
    name = "anthropic"


class TestGoogle(ApiShell):
    name = "google"
