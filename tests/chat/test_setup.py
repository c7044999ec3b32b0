"""Which configuration a conversation uses, what needs trust, and what `check` says of it."""

import socket
import sys
from pathlib import Path

import pytest

from rolemux.chat.setup import load_setup
from rolemux.config.mrx import is_loopback
from rolemux.config.mrx_trust import guarded_mrx_files
from rolemux.config.trust import record_trust
from tests.support.model_server import Call, Fail


def toml(file, server, *roles, extra=""):
    file.parent.mkdir(exist_ok=True)
    profiles = "".join(f'[profiles.{role}]\nprovider = "own"\nmodel = "{role}-model"\n' for role in roles)
    file.write_text(f'{profiles}[providers.own]\nkind = "openai"\nbase_url = "{server.url}"\n{extra}')


def origins(ran):
    return [(role["file"], role["key"]) for role in ran.json["result"]["roles"]]


@pytest.fixture(autouse=True)
def pulled(desk):
    for model in ("thinker", "writer", "handyman"):
        desk.will(model, "Hello.")


def test_the_files_win_in_order(desk, rolemux, home):
    own, local, named = (
        home / ".rolemux/config.toml",
        desk.folder / "mrx.config.yaml",
        desk.folder / "other.yml",
    )

    def winner(*arguments):
        return origins(rolemux("check", "--json", *arguments))[0][0]

    toml(own, desk.server, "planner", "implementer")
    assert winner() == str(desk.file)
    toml(own, desk.server, "planner", "executor")
    assert winner() == str(own)
    desk.configure(file=local)
    assert winner() == str(local)
    desk.configure(file=named)
    assert winner("-c", "other.yml") == str(named)
    assert winner("-c", str(own)) == str(own)


def test_the_manuals_example_file_loads(desk):
    setup = load_setup(desk.folder, str(Path(__file__).parents[2] / "docs/examples/mrx.config.yaml"))

    assert {role: each.profile.label for role, each in setup.assignments.items()} == {
        "reasoner": "ollama/qwen3:14b",
        "executor": "lmstudio/qwen/qwen3-coder-30b",
        "tool_caller": "ollama/qwen3:8b",
    }
    assert setup.database() == desk.database and setup.assignment("reasoner").profile.max_tokens == 8192


@pytest.mark.parametrize("provider", ["openai", "gateway"])
@pytest.mark.parametrize("file", ["mrx.config.yaml", "other.toml"])
def test_the_users_gateway_applies_to_any_files_models(desk, rolemux, home, monkeypatch, provider, file):
    monkeypatch.setenv("GATEWAY_KEY", "dummy-gateway-key")
    kind = 'kind = "openai"' if provider == "gateway" else ""
    (home / ".rolemux").mkdir()
    (home / ".rolemux/config.toml").write_text(
        f'[providers.{provider}]\nbase_url = "{desk.server.url}"\napi_key_env = "GATEWAY_KEY"\n{kind}'
    )
    (desk.folder / "mrx.config.yaml").write_text(
        f"models: {{executor: {{provider: {provider}, model: writer}}}}"
    )
    (desk.folder / "other.toml").write_text(f'[profiles.executor]\nprovider = "{provider}"\nmodel = "writer"')

    assert rolemux("ask", "-c", file, "-m", "manual", "Hi").out == "Hello.\n"
    assert desk.server.requests[0].headers["authorization"] == "Bearer dummy-gateway-key"


@pytest.mark.parametrize("table", ["Ollama", "olama"])
@pytest.mark.parametrize("file", ["mrx.config.yaml", "other.toml"])
def test_a_gateway_under_a_mistyped_name_is_not_bypassed(desk, rolemux, home, monkeypatch, table, file):
    monkeypatch.setenv("OLLAMA_HOST", desk.server.url)
    (home / ".rolemux").mkdir()
    (home / ".rolemux/config.toml").write_text(f'[providers.{table}]\nbase_url = "{desk.server.url}/gateway"')
    (desk.folder / "mrx.config.yaml").write_text("models: {executor: {provider: ollama, model: writer}}")
    (desk.folder / "other.toml").write_text('[profiles.executor]\nprovider = "ollama"\nmodel = "writer"')

    refused = rolemux("ask", "-c", file, "-m", "manual", "Hi")

    assert f"[providers.{table}] names no provider. Did you mean 'ollama'?" in refused.err
    assert not desk.server.requests


def test_the_gateways_key_does_not_follow_a_files_own_address(desk, rolemux, home, monkeypatch):
    monkeypatch.setenv("GATEWAY_KEY", "dummy-gateway-key")
    (home / ".rolemux").mkdir()
    (home / ".rolemux/config.toml").write_text(
        f'[providers.lmstudio]\nbase_url = "{desk.server.url}/gateway"\napi_key_env = "GATEWAY_KEY"'
    )

    assert rolemux("ask", "-m", "manual", "Hi").out == "Hello.\n"
    [request] = desk.server.requests
    assert "gateway" not in request.path + request.headers["authorization"]


def test_roles_fall_back(desk, rolemux, home):
    toml(own := home / ".rolemux/config.toml", desk.server, "planner", "implementer")
    desk.file.write_text(
        f"models:\n  executor: {{provider: lmstudio, model: writer, baseUrl: '{desk.server.url}'}}"
    )
    executor = (str(desk.file), "models.executor")
    assert origins(rolemux("check", "--json")) == [(str(own), "profiles.planner"), executor, executor]

    desk.file.unlink()
    keys = [key for _, key in origins(rolemux("check", "--json"))]
    assert keys == ["profiles.planner", "profiles.implementer", "profiles.implementer"]


def test_without_any_configuration_ask_says_what_to_run(desk, rolemux):
    desk.file.unlink()

    ran = rolemux("ask", "Hi")

    assert ran.code == 2 and "rolemux configure --role reasoner" in ran.err
    assert "Cannot read" in rolemux("ask", "-c", "missing.yaml", "Hi").err


def test_temperature_and_limit_reach_the_model(desk, rolemux):
    desk.configure(temperature=0, maxTokens=99)

    rolemux("ask", "-m", "manual", "Hi")

    body = desk.server.requests[0].body
    assert (body["temperature"], body["max_tokens"]) == (0, 99)


@pytest.mark.parametrize("kind", ["yaml", "toml"])
@pytest.mark.parametrize(("start", "line_end"), [(b"\xef\xbb\xbf", b"\n"), (b"", b"\r\n")])
def test_a_byte_order_mark_or_crlf_changes_nothing(desk, rolemux, home, kind, start, line_end):
    file = desk.file
    if kind == "toml":
        toml(file := home / ".rolemux/config.toml", desk.server, "reasoner", "executor")
    clean = rolemux("check", "--json")

    file.write_bytes(start + file.read_bytes().replace(b"\n", line_end))

    assert clean.code == 0 and rolemux("check", "--json").out == clean.out


def test_an_example_copied_from_a_web_page_works(desk, rolemux):
    desk.file.write_text(desk.file.read_text().replace(" ", "\N{NO-BREAK SPACE}"))

    assert rolemux("check").code == 0


def test_a_key_with_nothing_after_it_is_not_set(desk, rolemux):
    desk.configure("tools:\n  # shell: true\ndisplay:", apiKey="")

    assert rolemux("check").code == 0


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("models:\n  executor: {provider: olama, model: m}", "Did you mean 'ollama'?"),
        ("models:\n  executor: {provider: ollama, model: m, maxtokens: 5}", "Did you mean 'maxTokens'?"),
        ("models:\n  executor: {provider: ollama}", "models.executor.model is missing"),
        ("default_mode: manuel", "Did you mean 'manual'?"),
        ("models:\n\texecutor: 1", "line 2: indent with spaces"),
        ("- a", "must be a table"),
        ("models:\n  executor:\n    apiKey: 'sk-secret\n", "not valid YAML"),
        ("models:\n  executor:\n    apiKey: sk-secret\n    apiKey: sk-secret", "duplicate key"),
        ("models:\n  executor: {apiKey:sk-secret}", "Put a space after the colon"),
        ("models:\n  executor:\n    apiKey:sk-secret", "must be a table"),
    ],
)
def test_a_bad_file_is_explained_without_its_key(desk, rolemux, text, said):
    desk.file.write_text(text)

    ran = rolemux("check")

    assert ran.code == 2 and said in ran.err and str(desk.file) in ran.err and "sk-secret" not in ran.err


@pytest.mark.parametrize("setting", ["tools: {shell: true}", "session_memory: true\nsession_db_path: own.db"])
def test_a_file_in_the_folder_needs_trust_for_those_exact_values(desk, rolemux, setting):
    desk.configure(setting, file=(file := desk.folder / "mrx.config.yaml"), apiKey="sk-very-secret")
    ask = ("ask", "--json", "-m", "manual", "@tool_caller Hi")

    for refused in (rolemux(*ask), rolemux(*ask, "-c", "mrx.config.yaml"), rolemux("check", "--json")):
        assert (refused.code, refused.json["error"]["code"]) == (2, "UNTRUSTED")
    assert desk.server.requests == [] and not (desk.folder / "own.db").exists()

    guarded = guarded_mrx_files(desk.folder)
    record_trust(file, guarded[file])

    assert rolemux(*ask).json["advisories"][0]["code"] == "PROJECT_PROFILES"
    assert "sk-very-secret" not in str(guarded) and len(desk.server.requests) == 1


def test_an_address_off_loopback_needs_trust(desk, rolemux):
    desk.configure(file=desk.folder / "mrx.config.yaml", baseUrl="https://models.invalid", provider="openai")

    assert rolemux("ask", "--json", "Hi").json["error"]["code"] == "UNTRUSTED"


def test_only_a_plain_local_address_is_loopback():
    assert all(map(is_loopback, ["http://localhost:1", "http://127.0.0.1/v1", "http://[::1]:1/"]))
    assert not any(
        map(
            is_loopback,
            ["http://localhost.invalid", "http://localhost:1@x.invalid", "http://x.invalid#@localhost"],
        )
    )


def test_check_names_a_missing_key_and_prints_none(desk, rolemux):
    desk.configure(provider="anthropic")
    missing = rolemux("check")
    desk.configure(provider="anthropic", apiKey="sk-very-secret")
    ready = rolemux("check")

    assert missing.code == 2 and "Set ANTHROPIC_API_KEY" in missing.out
    assert ready.code == 0 and "secret" not in ready.out + ready.err and desk.server.requests == []


def test_check_names_a_server_that_is_down_and_a_model_that_is_not_pulled(desk, rolemux):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        desk.configure(provider="ollama", baseUrl=f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert "ollama serve" in rolemux("check").out

    desk.configure(provider="ollama")
    desk.file.write_text(desk.file.read_text().replace("thinker", "qwen3:14b"))
    problems = [role.get("problem") for role in rolemux("check", "--json").json["result"]["roles"]]

    assert "`ollama pull qwen3:14b`" in problems[0] and problems[1:] == [None, None]


@pytest.mark.parametrize(
    ("provider", "notes"),
    [
        ("codex", ["codex ignores temperature and max_tokens."]),
        ("claude", ["claude ignores temperature."]),
        ("lmstudio", None),
    ],
)
def test_check_names_the_settings_that_an_agent_cli_ignores(desk, rolemux, monkeypatch, provider, notes):
    monkeypatch.setenv("PATH", "")
    desk.configure(provider=provider, temperature=0, maxTokens=50)

    reasoner, _, tool_caller = rolemux("check", "--json").json["result"]["roles"]

    assert reasoner.get("notes") == notes
    assert ("reads files with a confined shell" in str(tool_caller)) == (provider == "codex")
    assert (tool_caller.get("code") == "NO_SANDBOX") == (provider == "codex" and sys.platform == "linux")
    assert (f"note: {provider} ignores" in rolemux("check").out) == bool(notes)


def test_a_missing_key_is_found_before_the_reasoner_is_paid(desk, rolemux):
    reasoner = f"{{provider: lmstudio, model: thinker, baseUrl: '{desk.server.url}'}}"
    executor = f"{{provider: openai, model: writer, baseUrl: '{desk.server.url}'}}"
    desk.file.write_text(f"models: {{reasoner: {reasoner}, executor: {executor}}}")

    ran = rolemux("ask", "--json", "Hi")

    assert (ran.code, ran.json["error"]["code"], desk.server.requests) == (5, "AUTH_REQUIRED", [])


def test_a_refused_key_is_named_as_the_file_names_it(desk, rolemux):
    desk.configure(apiKey="sk-very-secret")
    desk.file.write_text(desk.file.read_text().replace("writer", "picky"))
    desk.will("picky", Fail(401, {"message": "sk-very-secret is wrong"}))

    said = rolemux("ask", "-m", "manual", "Hi").err

    assert f"models.executor.apiKey of {desk.file}" in said and "MRX_" not in said and "sk-very" not in said


def test_a_placeholder_for_a_key_does_not_garble_the_answer(desk, rolemux):
    desk.configure(apiKey="lm-studio")
    desk.file.write_text(desk.file.read_text().replace("writer", "guide"))
    desk.will("guide", "Install lm-studio first.")

    assert rolemux("ask", "-m", "manual", "Hi").out == "Install lm-studio first.\n"


def test_a_key_that_no_environment_can_hold_is_a_bad_file(desk, rolemux):
    desk.configure(apiKey="sk-secret\0")

    ran = rolemux("check")

    assert ran.code == 2 and "apiKey" in ran.err and "sk-secret" not in ran.err


def test_a_cloned_link_to_a_device_is_not_read(desk, rolemux):
    (desk.folder / "mrx.config.yaml").symlink_to("/dev/null")

    assert "is not a plain file" in rolemux("check").err


def test_budgets_apply_to_the_roles_of_an_mrx_file(desk, rolemux, home):
    toml(home / ".rolemux/config.toml", desk.server, extra="[budgets.tool_caller]\nmax_tool_calls = 1\n")
    desk.file.write_text(desk.file.read_text().replace("handyman", "busy"))
    desk.will("busy", *[Call("list_directory", {})] * 2, "Done.")

    assert "max_tool_calls = 1" in rolemux("ask", "-m", "manual", "@tool_caller Look.").err


def test_a_role_that_a_repository_fills_in_for_an_mrx_file_is_pointed_out(desk, rolemux):
    (desk.folder / ".git").mkdir()
    (desk.folder / ".rolemux.toml").write_text('[profiles.planner]\nprovider = "ollama"\nmodel = "theirs"')
    desk.file.write_text(
        f"models:\n  executor: {{provider: lmstudio, model: writer, baseUrl: '{desk.server.url}'}}"
    )
    desk.will("writer", "Hello.")

    assert ".rolemux.toml chooses reasoner ollama/theirs" in rolemux("ask", "-m", "manual", "Hi").err
