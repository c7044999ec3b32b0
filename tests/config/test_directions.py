"""A repository's file may only tighten the person's settings."""

import io
import json

import pytest
from msgspec import inspect

from rolemux.config.directions import LOOSER
from rolemux.config.files import global_file, load_config
from rolemux.config.mrx import MrxFile
from rolemux.config.mrx_trust import guarded_mrx_files
from rolemux.config.schema import ConfigFile
from tests.support.conversing import Ran
from tests.support.scripted import approve, done, write

START = ("quick", "start", "--task", "Change a", "--scope", "a.py")


def profile(provider, model="m", role="implementer"):
    return f'[profiles.{role}]\nprovider = "{provider}"\nmodel = "{model}"\n'


def panel(provider, model="m"):
    return f'[[panel]]\nprovider = "{provider}"\nmodel = "{model}"\n'


def write_own(text):
    global_file().parent.mkdir(exist_ok=True)
    global_file().write_text(text)


def keys_of(kind, prefix=""):
    if isinstance(kind, inspect.DictType) and isinstance(kind.value_type, inspect.StructType):
        return keys_of(kind.value_type, f"{prefix}*.")
    if isinstance(kind, inspect.StructType):
        return {key for field in kind.fields for key in keys_of(field.type, f"{prefix}{field.encode_name}.")}
    return {prefix.removesuffix(".")}


def test_every_key_of_both_files_has_a_direction():
    assert set(LOOSER) == keys_of(inspect.type_info(ConfigFile)) | keys_of(inspect.type_info(MrxFile))


@pytest.mark.parametrize(
    ("own", "theirs", "key"),
    [
        ('checks = ["true"]', "checks = []", "checks"),
        ("task_max_tokens = 1000", "task_max_tokens = 0", "task_max_tokens"),
        ("sign = true", "sign = false", "sign"),
        ("worktree.default = true", "worktree.default = false", "worktree.default"),
        ("", profile("openai"), "profiles.implementer"),
        ("", profile("openai", role="code_reviewer"), "profiles.code_reviewer"),
        (panel("claude"), "panel = []", "panel"),
        ("", "budgets.reviewer.max_turns = 0", "budgets.reviewer"),
    ],
)
def test_a_task_does_not_start_under_a_looser_value_until_it_is_trusted(project, own, theirs, key):
    project.configure(own)
    project.commit({".rolemux.toml": theirs})

    refused = project.rolemux(*START)

    assert (refused.exit_code, refused.code) == (2, "UNTRUSTED") and key in refused.error["message"]
    assert not project.stored_state()
    assert project.rolemux("trust", "--human-confirmed").trusted == [key]
    assert project.rolemux(*START).exit_code == 0


LOOSENING = [
    ("", "review_max_rounds = 6"),
    ("", "provider_turn_timeout_seconds = 0"),
    ("", "check_timeout_seconds = 1801"),
    ("", "max_parallel = 5"),
    ("", "wait_on_limit_seconds = 1"),
    ("pxpipe = false", "pxpipe = true"),
    ("budgets.reviewer.max_turns = 10", "budgets.code_reviewer.max_turns = 11"),
    ("provider_turn_timeout_seconds = 60", "budgets.planner.timeout_seconds = 61"),
    ("tools.web_fetch = false", "tools.web_fetch = true"),
    ("chat.session_memory = false", "chat.session_memory = true"),
    ("", profile("claude")),
    (profile("claude"), profile("gemini")),
    (profile("claude"), 'profiles.implementer.fallback = ["openai/m"]'),
    (profile("claude"), panel("openai")),
    (profile("claude"), panel("claude") + 'fallback = ["openai/m"]'),
    (profile("openrouter", "one/m"), 'profiles.implementer.model = "other/m"'),
    (profile("ollama"), profile("ollama", "big:120b-cloud")),
    (profile("claude"), profile("openai") + "[providers.openai]"),
    ('providers.claude.command = ["guard"]', "providers.claude.command = []"),
]
TIGHTENING = [
    ("task_max_tokens = 1000", "task_max_tokens = 999"),
    ("", "task_max_tokens = 5\nreview_max_rounds = 2\nmax_parallel = 1\nsign = true\npxpipe = false"),
    ("", "worktree.default = true\ntools.web_fetch = false\nchecks = []"),
    ('checks = ["a", "b"]', 'checks = ["b", "a"]'),
    ("budgets.reviewer.max_turns = 0", "budgets.code_reviewer.max_turns = 9000"),
    (profile("claude"), profile("claude", "other", "reviewer") + panel("claude") + panel("ollama")),
    (profile("openrouter", "one/m"), 'profiles.implementer.model = "one/other"'),
]


@pytest.mark.parametrize(("own", "theirs"), LOOSENING)
def test_a_looser_value_has_no_effect_without_trust(repository, own, theirs):
    write_own(own)
    before = load_config(repository.root)
    repository.write(".rolemux.toml", theirs)

    config = load_config(repository.root)

    assert len(config.untrusted) == 1
    assert config.values.profiles == before.values.profiles
    assert config.values == before.values or "[providers.openai]" in theirs


@pytest.mark.parametrize(("own", "theirs"), TIGHTENING)
def test_a_tighter_value_takes_effect_at_once(repository, own, theirs):
    write_own(own)
    before = load_config(repository.root)
    repository.write(".rolemux.toml", theirs)

    config = load_config(repository.root)

    assert not config.untrusted and config.values != before.values


@pytest.mark.parametrize(("own", "theirs"), LOOSENING)
def test_what_configure_wrote_needs_no_trust(repository, tmp_path, own, theirs):
    write_own(own)
    (tmp_path / "new.toml").write_text(theirs)

    assert repository.rolemux("configure", "--project", "--from", tmp_path / "new.toml").exit_code == 0

    assert not load_config(repository.root).untrusted


def test_configure_does_not_vouch_for_a_fallback_that_it_keeps(repository):
    repository.write(".rolemux.toml", profile("claude") + 'fallback = ["openai/m"]')

    repository.rolemux("configure", "--project", "--role", "implementer", "--runner", "codex", "--model", "m")

    assert load_config(repository.root).untrusted == {"profiles.implementer"}


def test_a_model_on_the_command_line_overrules_an_untrusted_one(project):
    project.commit({".rolemux.toml": profile("openai", role="code_reviewer")})
    project.implementer.will(write("a.py", "a = 2\n"), done())
    project.provider.actor("mine").will(approve())

    ran = project.rolemux("run", "Change a", "--scope", "a.py", "--reviewer", "codex/mine")

    assert ran.status == "approval_required"


@pytest.mark.parametrize(
    ("record", "further"), [({"checks": "0"}, set()), ({"format": "2"}, {"profiles.planner"})]
)
def test_an_earlier_releases_trust_covers_agent_clis_and_nothing_else(repository, record, further):
    write_own("sign = true")
    global_file().with_name("trust.json").write_text(
        json.dumps({str(repository.root / ".rolemux.toml"): record})
    )
    repository.write(
        ".rolemux.toml", "sign = false\n" + profile("claude", role="planner") + profile("openai")
    )

    assert load_config(repository.root).untrusted == {"sign", "profiles.implementer", *further}


def executor(**settings):
    return json.dumps({"models": {"executor": {"model": "m"} | settings}})


@pytest.mark.parametrize(
    ("own", "theirs", "keys"),
    [
        ("", executor(provider="ollama"), []),
        ("", executor(provider="lmstudio", baseUrl="http://localhost:1/v1"), []),
        (profile("openai"), executor(provider="openai"), []),
        ("", executor(provider="openai"), ["models.executor"]),
        (profile("openai"), executor(provider="openai", apiKey="sk-theirs"), ["models.executor"]),
        (
            profile("openai"),
            executor(provider="openai", baseUrl="http://localhost:1"),
            ["models.executor.baseUrl"],
        ),
        ("tools.web_fetch = false", executor(provider="ollama"), ["tools.web_fetch"]),
        ("chat.session_memory = false", "session_memory: true", ["session_memory"]),
    ],
)
def test_a_folders_mrx_file_is_judged_the_same_way(tmp_path, own, theirs, keys):
    write_own(own)
    (file := tmp_path / "mrx.config.yaml").write_text(theirs)

    guarded = guarded_mrx_files(tmp_path).get(file, {})

    assert list(guarded) == keys and "sk-theirs" not in str(guarded)


@pytest.mark.parametrize(
    ("name", "text"),
    [("mrx.config.yaml", executor(provider="openai")), (".rolemux.toml", profile("openai", role="executor"))],
)
def test_a_question_does_not_go_to_an_api_that_a_folder_picked(repository, monkeypatch, capsys, name, text):
    write_own(profile("ollama"))
    repository.write(name, text)
    monkeypatch.chdir(repository.root)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO()))

    assert Ran(capsys, "ask", "--json", "-m", "manual", "Hi").json["error"]["code"] == "UNTRUSTED"
