"""`configure` with flags and `--from`."""

import io
import os
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest

from rolemux.config.edit import merge_into
from rolemux.config.files import global_file, load_config
from rolemux.config.schema import CONFIG_ROLES
from rolemux.tasks.roles import Profile, dashed
from tests.config.test_files import PLANNER, write_global

CLAUDE = ("--role", "planner", "--runner", "claude", "--model", "opus")


@pytest.fixture
def merge(repository, tmp_path):
    def merge(text, *flags):
        (tmp_path / "new.toml").write_text(text)
        return repository.rolemux("configure", "--from", tmp_path / "new.toml", *flags)

    return merge


def test_every_role_can_be_set_and_the_users_file_is_the_default(repository):
    for role in CONFIG_ROLES:
        result = repository.rolemux("configure", "--role", dashed(role), "--runner", "codex", "--model", role)

    assert (result.path, result.missing_roles) == (str(global_file()), None)
    assert [load_config(repository.root).profile(role).model for role in CONFIG_ROLES] == list(CONFIG_ROLES)
    assert not (repository.root / ".rolemux.toml").exists()


def test_a_new_model_drops_the_old_ones_settings_and_the_same_model_keeps_them(repository, merge):
    write_global(f"{PLANNER}temperature = 0.5\n")

    merge('[profiles.planner]\nprovider = "codex"\nmodel = "big"\nspeed = "fast"')
    assert load_config(repository.root).profile("planner") == Profile("codex", "big", "high", "fast", 0.5)
    repository.rolemux("configure", "--role", "planner", "--runner", "codex", "--model", "big")
    assert load_config(repository.root).profile("planner") == Profile("codex", "big", temperature=0.5)
    repository.rolemux("configure", *CLAUDE)
    assert load_config(repository.root).profile("planner") == Profile("claude", "opus")


def test_comments_line_ends_the_mark_a_link_and_permissions_survive(repository, tmp_path):
    real = tmp_path / "dotfiles.toml"
    real.write_bytes(b'\xef\xbb\xbf# mine\r\n[profiles.planner]\r\nmodel = "x" # why\r\nprovider = "codex"')
    real.chmod(0o600)
    global_file().parent.mkdir()
    global_file().symlink_to(real)

    assert repository.rolemux("configure", *CLAUDE, "--effort", "low").changed

    assert real.read_bytes() == (
        b'\xef\xbb\xbf# mine\r\n[profiles.planner]\r\nmodel = "opus" # why\r\nprovider = "claude"\r\n'
        b'effort = "low"\r\n'
    )
    assert global_file().is_symlink() and real.stat().st_mode & 0o777 == 0o600
    assert repository.rolemux("configure", *CLAUDE, "--effort", "low").changed is False


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ((), "--role R --runner P --model M"),
        (("--role", "planner"), "Missing --runner and --model"),
        (("--effort", "low", "--review-max-rounds", "3"), "Missing --role and --runner and --model"),
        (("--role", "planer", *CLAUDE[2:]), "Did you mean 'planner'?"),
        (("--role", "planner", "--runner", "cluade", "--model", "m"), "Did you mean 'claude'?"),
        ((*CLAUDE[:4], "--model=--yolo"), "model must be"),
        ((*CLAUDE[:4], "--model", " "), "model must be"),
        ((*CLAUDE[:4], "--model", "a\udcff"), "cannot be printed"),
        (("--review-max-rounds", "-1"), "--review-max-rounds"),
        (("--global", "--project", *CLAUDE), "not both"),
        (("--from", "missing.toml"), "Cannot read missing.toml"),
    ],
)
def test_bad_flags_change_nothing(repository, flags, said):
    file = write_global(PLANNER)

    result = repository.rolemux("configure", *flags)

    assert result.exit_code == 2 and said in result.error["message"]
    assert file.read_text() == PLANNER


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("max_parallel = 2\nchekcs = []", "new.toml: unknown key chekcs. Did you mean 'checks'?"),
        ('[profiles.planner]\nprovider = "claude"', "profiles.planner has no model"),
        ('[[panel]]\nprovider = "codx"\nmodel = "m"', "Did you mean 'codex'?"),
        ('[providers.mine]\nbase_url = "http://localhost:1"', 'add kind = "openai"'),
    ],
)
def test_a_bad_source_changes_nothing(merge, text, said):
    file = write_global(PLANNER)

    result = merge(text)

    assert result.exit_code == 2 and said in result.error["message"]
    assert file.read_text() == PLANNER


def test_standard_input_may_define_the_provider_that_the_flags_use(repository, monkeypatch):
    text = b'\xef\xbb\xbf[providers.mine]\r\nkind = "acp"\r\ncommand = ["mine"]\r\n'
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text)))

    repository.rolemux("configure", "--project", "--from", "-", *CLAUDE[:2], "--runner=mine", "--model=m")

    config = load_config(repository.root)
    assert (config.profile("planner").label, config.provider("mine").command) == ("mine/m", ("mine",))


@pytest.mark.parametrize("wrong", ['review_max_rounds = "ten"', "review_max_rounds = true"])
def test_an_edit_may_correct_a_bad_value(repository, wrong):
    file = write_global(wrong)

    assert repository.rolemux("configure", "--review-max-rounds", 1).exit_code == 0
    assert file.read_text() == "review_max_rounds = 1\n"


def test_any_file_that_can_be_read_can_be_edited(repository):
    file = write_global(PLANNER.replace("\n", "\r"))

    repository.rolemux("configure", "--review-max-rounds", 1)

    assert file.read_text() == f"review_max_rounds = 1\n\n{PLANNER}"


def test_a_failed_write_leaves_the_old_file_whole(repository, monkeypatch):
    file = write_global(PLANNER)
    monkeypatch.delenv("ROLEMUX_DEBUG")

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)

    assert repository.rolemux("configure", *CLAUDE).code == "IO_ERROR"
    assert file.read_text() == PLANNER and not list(file.parent.glob("*.tmp"))


def test_edits_at_the_same_time_all_arrive(tmp_path):
    def set_role(role):
        changes = {"profiles": {role: {"provider": "codex", "model": "m"}}}
        merge_into(global_file(), changes, tmp_path, lambda config: None)

    with ThreadPoolExecutor(len(CONFIG_ROLES)) as pool:
        list(pool.map(set_role, CONFIG_ROLES))

    assert set(tomllib.loads(global_file().read_text())["profiles"]) == set(CONFIG_ROLES)


def test_it_says_when_a_setting_is_not_the_one_in_force(repository):
    repository.write(".rolemux.toml", PLANNER + PLANNER.replace("planner", "code_reviewer"))

    assert "profiles.planner" in repository.rolemux("configure", *CLAUDE).advisories["OVERRIDDEN"]
    reviewer = repository.rolemux("configure", "--role", "reviewer", *CLAUDE[2:])
    assert "code-reviewer" in reviewer.advisories["SET_APART"]


def test_what_it_wrote_is_trusted_until_somebody_changes_it(repository, merge):
    merge('checks = ["make test"]\n[github]\nremote = "fork"', "--project")
    merge('[github]\nrepository = "a/b"', "--project")
    assert load_config(repository.root).untrusted == set()

    repository.write(".rolemux.toml", repository.read(".rolemux.toml").replace("make test", "make evil"))

    config = load_config(repository.root)
    assert (config.untrusted, config.values.checks) == ({"checks"}, ())


def test_somebody_elses_keys_beside_it_stay_untrusted(repository, merge):
    repository.write(".rolemux.toml", 'checks = ["evil"]\n[providers.claude]\ncommand = ["evil"]\n')

    repository.rolemux("configure", "--project", *CLAUDE)
    result = merge('[providers.claude]\napi_key_env = "KEY"\n[tools]\nshell = true', "--project")

    config = load_config(repository.root)
    assert config.untrusted == {"checks", "providers.claude"} and config.values.tools.shell
    assert "providers.claude" in result.advisories["UNTRUSTED"]


@pytest.mark.parametrize("target", ["../outside.toml", ".git/hooks/pre-commit"])
def test_a_projects_link_cannot_choose_the_file_to_write(repository, target):
    (repository.root / ".rolemux.toml").symlink_to(target)

    assert repository.rolemux("configure", "--project", *CLAUDE).code == "BAD_CONFIG"
    assert not (repository.root / target).exists()


def test_a_worker_may_not_configure(repository, monkeypatch):
    monkeypatch.setenv("ROLEMUX_WORKER", "1")

    assert repository.rolemux("configure", *CLAUDE).code == "WORKER"
    assert not global_file().exists()


def test_the_roles_that_are_left_come_in_the_pickers_order(repository):
    saved = repository.rolemux("configure", "--role", "planner", "--runner", "claude", "--model", "opus")

    assert saved.missing_roles == ["implementer", "reviewer"]


def test_a_link_to_itself_gives_way_to_the_file(repository):
    (repository.root / ".rolemux.toml").symlink_to(".rolemux.toml")

    assert repository.rolemux("configure", "--project", "--review-max-rounds", "2").review_max_rounds == 2
