"""What each kind of command gets in a task's tree."""

import json
import shutil
import sys

import pytest

from rolemux.process.worktree_mark import borrowing_file, linked_git_dir
from rolemux.sandbox.policy import RIGHTS
from tests.sandbox.world import KEY, contents, plant, plant_programs, task_tree, working_sandbox

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it needs mounts")
UNTRUSTED = [kind for kind in RIGHTS if kind != "trusted_setup"]


def test_every_ordinary_thing_works_in_this_machines_sandbox():
    assert working_sandbox().shortcomings == ()


@pytest.mark.parametrize("kind", UNTRUSTED)
def test_nothing_of_the_persons_is_in_reach(repository, confined, home, tmp_path, monkeypatch, kind):
    other = task_tree(repository, tmp_path / "elsewhere/other")
    in_home = [".ssh/id", "Documents/tax", ".mrx/mrx.config.yaml", ".m2/settings.xml", ".npmrc", ".netrc"]
    plant(home, dict.fromkeys(in_home, KEY))
    in_checkout = [".env", "data/only.csv", "mine.txt", ".git/rolemux/tasks/t/log", ".git/git-crypt/keys/k"]
    plant(repository.root, dict.fromkeys(in_checkout, KEY))
    plant(other, {"theirs.txt": KEY})
    for name in ("MYSQL_PWD", "GITHUB_TOKEN", "NPM_TOKEN", "SECRETKEY", "DIRENV_DIFF"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("REDIS_URL", f"redis://:{KEY}@cache")
    monkeypatch.setenv("PIP_INDEX_URL", f"https://me:{KEY}@packages.test/simple")
    repository.git("remote", "add", "origin", f"https://me:{KEY}@example.test/r.git")
    repository.git("config", "--global", "github.token", KEY)
    reading = f"env; git config -l; grep -r . {home} {repository.root} {tmp_path}"

    printed = confined(
        kind, f"({reading}) 2>&1 | grep -c {KEY}; git log -1 --format=%an; git config user.email"
    )

    assert printed.output == "0\nTest\ntest@example.com\n"


@pytest.mark.parametrize("kind", RIGHTS)
def test_no_command_changes_home_the_checkout_or_the_git_directory(repository, confined, home, kind):
    plant(home, {"Documents/tax": "mine", ".cache/pip/wheel": "mine"})
    before = contents(repository.root)
    attempts = (
        "rm -rf ~/Documents; mkdir -p ~/.cache/pip; echo x > ~/.cache/pip/wheel; "
        "git config a.b c; git tag t; "
        f"echo x > {repository.root}/new; echo x > {repository.root}/.git/hooks/pre-commit"
    )

    confined(kind, attempts)

    assert contents(repository.root) == before
    assert (home / "Documents/tax").read_text() == (home / ".cache/pip/wheel").read_text() == "mine"


def test_a_set_up_that_installs_a_hook_succeeds_and_leaves_none(repository, confined):
    installing = (
        'echo x > "$(git rev-parse --git-common-dir)/hooks/pre-commit" && git config core.hooksPath h'
    )

    assert confined("trusted_setup", installing).exit_code == 0
    assert not (repository.root / ".git/hooks/pre-commit").exists()
    assert "hookspath" not in repository.git("config", "--list")


@pytest.mark.parametrize("in_tree", [True, False])
def test_a_hook_stages_and_stashes_on_the_branch_in_a_git_directory_of_its_own(
    repository, tree, confined, in_tree
):
    root, before = tree if in_tree else repository.root, contents(repository.root / ".git")
    plant(root, {"a.py": "a = 2\n"})
    hook = "git add -A && git diff --cached --name-only && git stash -q && git stash pop -q"
    nested = "git init -q $TMPDIR/r && git -C $TMPDIR/r ls-files"

    done = confined("hook", f"{hook} && git branch --show-current && {nested}", root=root)

    assert done.output == f"a.py\n{'task' if in_tree else 'main'}\n"
    assert contents(repository.root / ".git") == before


@linux_only
def test_the_checkouts_path_leads_to_the_trees_files(repository, tree, confined):
    plant(tree, {"src/b.py": "b = 2\n"})

    assert confined("check", f"cat {repository.root}/src/b.py").output == "b = 2\n"


@pytest.mark.parametrize(
    ("kind", "seen"), [("reader", "cc granted"), ("generator", "cc granted"), ("check", "cc plain granted")]
)
def test_only_a_check_sees_variables_that_are_on_no_list(confined, monkeypatch, kind, seen):
    for name, value in {"CC": "cc", "APP_MODE": "plain", "APP_REGION": "granted"}.items():
        monkeypatch.setenv(name, value)

    assert confined(kind, "echo $CC $APP_MODE $APP_REGION", variables=("APP_REGION",)).output == f"{seen}\n"


@pytest.mark.parametrize("is_copied", [True, False])
def test_only_a_check_reads_a_given_env_file_and_its_values_are_struck(repository, tree, confined, is_copied):
    settings = {".env": f"MODE=development\nDATABASE_URL=postgres://me:{KEY}@db/app\n"}
    plant(repository.root, settings)
    plant(tree, settings if is_copied else {})
    readable = () if is_copied else (".env",)

    check = confined("check", f"cat .env; grep -o {KEY} .env", readable=readable)

    assert check.output == "MODE=development\nDATABASE_URL=$DATABASE_URL\n$DATABASE_URL\n"
    for kind in ("reader", "implementer", "generator"):
        assert "MODE" not in confined(kind, f"cat .env {repository.root}/.env", readable=readable).output


def test_a_granted_folder_of_the_checkout_is_read_from_the_tree(repository, tree, confined):
    plant(repository.root, {"data/rows.csv": "rows\n"})

    printed = confined("implementer", "cat data/rows.csv; echo x > data/rows.csv", readable=("data",)).output

    assert printed.startswith("rows\n") and (repository.root / "data/rows.csv").read_text() == "rows\n"
    assert repository.git("-C", str(tree), "status", "--short") == ""


def test_links_that_a_model_leaves_open_nothing_to_later_commands(tree, confined, home):
    plant(home, {"Documents/tax": KEY, ".pyenv/version": "3", ".config/pip/pip.conf": "[global]\n"})
    before = contents(home / "Documents")
    leaving = f"ln -s {home}/Documents out; rm -rf ~/.config; ln -s {home}/Documents ~/.config"
    confined("check", f"{leaving}; mkdir .venv; echo home = {home}/Documents > .venv/pyvenv.cfg")

    printed = confined("check", f"cat out/tax ~/Documents/tax {home}/Documents/tax", writable=("out",)).output

    assert KEY not in printed and contents(home / "Documents") == before


@pytest.mark.parametrize(
    ("kind", "command", "installs"),
    [
        ("implementer", "", False),
        ("check", "", False),
        ("check", ": npm ci &&", True),
        ("generator", "", True),
        ("setup", "", True),
    ],
)
def test_dependencies_are_changed_only_by_what_installs(tree, confined, kind, command, installs):
    plant(tree, {"node_modules/x/i.js": "old"})

    confined(kind, f"{command} printf new > node_modules/x/i.js")

    assert (tree / "node_modules/x/i.js").read_text() == ("new" if installs else "old")


def test_a_generator_that_is_typed_exactly_installs_and_any_other_spelling_does_not(tree, run):
    plant(tree, {"node_modules/x/i.js": ""})
    generator = "echo line >> node_modules/x/i.js"

    run(generator, f"{generator}; true", scope="src", root=tree, generators=(generator,))

    assert (tree / "node_modules/x/i.js").read_text() == "line\n"


def test_a_sibling_dependency_is_readable_but_for_its_secrets(tree, confined, home):
    sibling, link = home / "code/money", tree.parent / "money"
    plant(home / "code", {"money/index.js": "money\n", "money/.env": KEY, "other/index.js": KEY})
    link.symlink_to(sibling)
    borrowing_file(linked_git_dir(tree)).write_text(json.dumps({"siblings": {str(sibling): str(link)}}))

    printed = confined("check", f"cat ../money/index.js ../money/.env {home}/code/other/index.js").output

    assert printed.startswith("money\n") and KEY not in printed


def test_only_trusted_set_up_has_package_credentials_and_it_loads_nothing_that_a_check_left(
    confined, home, monkeypatch
):
    plant(home, {".npmrc": f"registry=https://r.test/\n//r.test/:_authToken={KEY}\n", ".ssh/id": KEY})
    monkeypatch.setenv("NPM_TOKEN", KEY)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    confined("check", f"echo {KEY} > ~/.bashrc")
    counting = f"(env; cat ~/.npmrc ~/.bashrc ~/.ssh/id) 2>&1 | grep -c {KEY}"

    assert confined("trusted_setup", counting).output == "2\n"
    assert confined("check", f"{counting}; cat ~/.npmrc").output == "0\nregistry=https://r.test/\n"


@linux_only
@pytest.mark.needs("git-lfs")
def test_git_status_works_with_an_lfs_file(repository, tree, confined):
    repository.git("lfs", "install", "--skip-repo")
    plant(tree, {".gitattributes": "*.bin filter=lfs -text\n", "same.bin": "same", "edited.bin": "old"})
    repository.git("-C", str(tree), "add", "-A")
    repository.git("-C", str(tree), "commit", "-m", "Add large files")
    plant(tree, {"same.bin": "same", "edited.bin": "new"})

    assert confined("implementer", "git status --short").output == " M edited.bin\n"


@pytest.mark.skipif(not shutil.which("mise"), reason="mise is not installed")
def test_mise_trusts_the_trees_settings(tree, confined):
    plant(tree, {"mise.toml": '[env]\nGREETING = "hello"\n'})

    assert confined("implementer", "mise exec -- printenv GREETING").output == "hello\n"


@pytest.mark.skipif(not shutil.which("pnpm"), reason="pnpm is not installed")
def test_pnpm_runs_a_program_after_the_manifest_has_been_edited(tree, confined):
    plant(tree, {"package.json": "{}"})
    assert confined("setup", "pnpm install").exit_code == 0
    plant(tree, {"package.json": '{"dependencies": {"left-pad": "1"}}'})

    assert confined("implementer", "pnpm exec echo ran").output.endswith("ran\n")


class TestToolchains:
    def test_the_persons_versions_run_and_what_lies_beside_them_stays_hidden(
        self, confined, home, monkeypatch
    ):
        programs = {
            ".nvm/versions/node/v1/bin/node": 'cat "${0%/*}/../lib/version"',
            "tools/real-2/bin/linked": 'cat "$(dirname "$(readlink "$0")")/../lib/version"',
            "dotfiles/bin/mine": "echo mine",
        }
        plant_programs(home, programs)
        plant(home, {".nvm/versions/node/v1/lib/version": "v1\n", "tools/real-2/lib/version": "v2\n"})
        plant(home, {"dotfiles/private": KEY, ".local/share/app/login": KEY, ".local/bin/README": ""})
        (home / "tools/current").symlink_to("real-2")
        (home / ".local/bin/linked").symlink_to(home / "tools/current/bin/linked")
        folders = [home / name for name in (".nvm/versions/node/v1/bin", ".local/bin", "dotfiles/bin", "")]
        monkeypatch.setenv("PATH", ":".join(map(str, folders)), prepend=":")

        printed = confined("reader", f"node; linked; mine; grep -rs {KEY} {home}").output

        assert printed == "v1\nv2\nmine\n"

    def test_the_python_of_the_projects_environment_is_found_on_no_path(
        self, repository, tree, confined, home
    ):
        plant_programs(home, {"pythons/3.99/bin/python3": "echo 3.99"})
        for root in (repository.root, tree):
            plant(root, {".venv/pyvenv.cfg": f"home = {home}/pythons/3.99/bin\n", ".venv/bin/activate": ""})
            (root / ".venv/bin/python3").symlink_to(home / "pythons/3.99/bin/python3")

        assert confined("check", "python3").output == "3.99\n"

    def test_a_tool_keeps_state_between_commands_but_no_role_leaves_any_for_a_check(self, confined):
        confined("implementer", "mkdir ~/.tool; echo role > ~/.tool/state")

        assert confined("implementer", "cat ~/.tool/state").output == "role\n"
        assert confined("check", "cat ~/.tool/state").exit_code == 1
        assert confined("reader", "cat ~/.tool/state").exit_code == 1

    def test_downloaded_packages_are_shared_from_the_person_to_set_up_to_roles_and_never_back(
        self, tree, confined, home
    ):
        plant(tree, {"pom.xml": ""})
        plant(home, {".m2/repository/org/a/1/a.jar": "persons\n"})
        before = contents(home / ".m2")

        confined("setup", "cd ~/.m2/repository/org/a/1; echo poison > a.jar; echo fetched > a.pom")

        assert confined("reader", "cat ~/.m2/repository/org/a/1/*").output == "persons\nfetched\n"
        assert contents(home / ".m2") == before

    def test_a_cache_that_a_variable_has_moved_is_found_without_its_login(
        self, tree, confined, tmp_path, monkeypatch
    ):
        plant(tree, {"Cargo.toml": ""})
        settings = f'[registries.own]\nindex = "sparse+https://r.test/"\ntoken = "{KEY}"\n'
        plant(tmp_path / "cargo", {"registry/src/r/c-1/lib.rs": "crate\n", "config.toml": settings})
        monkeypatch.setenv("CARGO_HOME", str(tmp_path / "cargo"))

        printed = confined(
            "check", 'cd "${CARGO_HOME:-$HOME/.cargo}"; cat registry/src/*/*/* config.toml'
        ).output

        assert printed == 'crate\n[registries.own]\nindex = "sparse+https://r.test/"\n'

    def test_the_homes_of_a_tree_go_once_it_has_gone(self, repository, tree, confined, home, tmp_path):
        confined("check", "echo state > ~/state")
        repository.git("worktree", "remove", "--force", str(tree))

        confined("check", "true", root=task_tree(repository, tmp_path / "next"))

        assert not list((home / ".rolemux").rglob("state"))


@linux_only
def test_no_folder_above_the_checkout_can_be_moved_from_under_the_next_commands_mounts(confined):
    assert confined("check", "mv ~/.rolemux ~/moved").exit_code == 1


def test_a_granted_home_is_read_but_for_its_logins_and_rolemuxs_own_files(confined, home):
    plant(home, {"notes/a": "granted\n", ".ssh/id": KEY, ".npmrc": KEY, ".rolemux/trust.json": KEY})

    printed = confined("reader", f"cat ~/notes/a; grep -rs {KEY} {home}", readable=("~",)).output

    assert printed == "granted\n"


def test_a_hook_finds_the_persons_hooks_and_no_other_command_does(repository, confined):
    plant_programs(repository.root, {".git/hooks/pre-commit": "echo hooked"})

    assert confined("hook", "git hook run pre-commit").output == "hooked\n"
    assert "hooked" not in confined("check", f"cat {repository.root}/.git/hooks/pre-commit").output
