"""Which files are read, how they overlay, and what a mistake in one says."""

import re
import tomllib
from pathlib import Path

import pytest
from msgspec import structs

from rolemux.config.files import load_config, parse_table
from rolemux.config.schema import CONFIG_ROLES, ConfigFile
from rolemux.errors import RoleMuxError
from rolemux.providers.registry import check_provider
from rolemux.tasks.roles import Profile

PLANNER = '[profiles.planner]\nprovider = "codex"\nmodel = "big"\neffort = "high"\n'


def write_global(text):
    file = Path.home() / ".rolemux" / "config.toml"
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(text.encode())
    return file


def test_the_project_overlays_the_user_key_by_key_from_any_folder(repository):
    write_global(f"max_parallel = 2\nreview_max_rounds = 9\n{PLANNER}")
    repository.write(".rolemux.toml", 'review_max_rounds = 3\n[profiles.planner]\neffort = "low"\n')

    config = load_config(repository.root / "src")

    assert (config.values.max_parallel, config.values.review_max_rounds) == (2, 3)
    assert config.profile("planner") == config.profile("reasoner") == Profile("codex", "big", "low")


def test_another_providers_model_inherits_no_effort(repository):
    write_global(f'{PLANNER}fallback = ["claude/sonnet"]')
    repository.write(".rolemux.toml", '[profiles.planner]\nprovider = "claude"\nmodel = "opus"\n')

    assert load_config(repository.root).profile("planner") == Profile("claude", "opus")


def test_a_named_file_is_the_only_one_read_and_written(repository, tmp_path, monkeypatch):
    own = write_global(PLANNER)
    repository.write(".rolemux.toml", "not even TOML")
    monkeypatch.setenv("ROLEMUX_CONFIG", str(named := tmp_path / "new" / "ci.toml"))

    assert repository.rolemux("configure", "--project", "--review-max-rounds", 2).path == str(named)

    config = load_config(repository.root)
    assert (config.values.review_max_rounds, config.profile("planner")) == (2, None)
    assert own.read_text() == PLANNER


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    write_global("\ufeff" + PLANNER.replace("\n", "\r\n"))

    assert load_config(tmp_path).profile("planner") == Profile("codex", "big", "high")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("review_max_round = 3", "unknown key review_max_round. Did you mean 'review_max_rounds'?"),
        ("[profiles.plan-reviewer]", "unknown key profiles.plan-reviewer. Did you mean 'plan_reviewer'?"),
        (f'{PLANNER}efort = "low"', "unknown key profiles.planner.efort. Did you mean 'effort'?"),
        ('[chat]\ndefault_mode = "manuel"', "not 'manuel'. Did you mean 'manual'?"),
        ("review_max_rounds = -1", "review_max_rounds must be a whole number, 0 or more, not -1"),
        ("max_parallel = true", "max_parallel must be a whole number"),
        ('checks = "pytest"', "checks must be a list"),
        ('[[panel]]\nprovider = "claude"', "panel[0].model is missing"),
        ('[profiles.planner]\nmodel = "big"', "profiles.planner has no provider"),
        (f'{PLANNER}checks = ["pytest"]', "checks is no key of profiles.planner. It belongs at the top"),
        ('[panel]\nprovider = "claude"', "each one's header is [[panel]]"),
        ('[providers."my lab"]', "a name under providers must be one word of letters"),
        ('[providers.lab]\nbase_url = "localhost:80"', "base_url must be an address such as"),
        ('[providers.lab]\napi_key_env = "sk-1"', "an environment variable's name, not the value given"),
        ('[github]\napi_url = "https://[your-host]/api/v3"', "api_url must be an address such as"),
        ('[github]\nrepository = "name"', 'must be of the form "owner/name"'),
        ("pxpipe = yes", "is not valid TOML: Invalid value (at"),
        ("pxpipe =\N{NO-BREAK SPACE}true", "no-break space"),
        ("checks = [“make”]", "left double quotation mark"),
        ("```toml\npxpipe = true\n```", "Markdown fence"),
        ('review_max_rounds = "7"', "without quotes"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_nearest_spelling(tmp_path, text, said):
    file = write_global(text)

    with pytest.raises(RoleMuxError) as refusal:
        load_config(tmp_path)

    assert refusal.value.message.startswith(str(file))
    assert said in refusal.value.message


def test_a_projects_file_that_is_no_plain_file_is_refused(repository):
    (repository.root / ".rolemux.toml").symlink_to("/dev/null")

    with pytest.raises(RoleMuxError, match="not a plain file"):
        load_config(repository.root)


def test_the_manuals_example_loads_and_shows_every_key(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text()
    example, *others = re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)
    write_global(example)

    config = load_config(tmp_path)

    shown = tomllib.loads(example)
    assert set(shown) == set(ConfigFile.__struct_fields__)
    assert set(shown["profiles"]) == set(CONFIG_ROLES)
    for name in ("profiles", "budgets", "providers"):
        fields = next(iter(getattr(config.values, name).values())).__struct_fields__
        assert {key for table in shown[name].values() for key in table} == set(fields)
    assert set(shown["github"]) == set(config.values.github.__struct_fields__)
    for name in ("chat", "tools"):
        assert shown[name] == structs.asdict(getattr(ConfigFile(), name))
    for profile in config.values.profiles.values():
        check_provider(profile.provider, config)
    assert all(parse_table(other, "the manual") for other in others)


@pytest.mark.parametrize("url", ["http://[::1]:8080/v1", "https://me:secret@example.com", "http://h:1/[a]?b"])
def test_an_unusual_address_is_still_one(tmp_path, url):
    write_global(f'[providers.ollama]\nbase_url = "{url}"')

    assert load_config(tmp_path).provider("ollama").base_url == url


def test_a_tilde_that_names_nobody_is_part_of_the_path(repository, monkeypatch):
    monkeypatch.setenv("ROLEMUX_CONFIG", "~nobody-here/a.toml")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "~nobody-here")

    assert "~nobody-here/a.toml does not exist" in str(repository.rolemux("doctor").checks)
