"""What a command cannot read or reach."""

import json
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rolemux.errors import RoleMuxError
from rolemux.process.shell import run_shell
from rolemux.sandbox.forbidden import matches
from rolemux.sandbox.policy import Sandbox
from rolemux.sandbox.shell import Shell
from rolemux.sandbox.vendor_rules import forbidden_for, unreadable_settings
from tests.sandbox.world import KEY, listening, plant, working_sandbox
from tests.support.waiting import wait_until

CONNECT = "python3 -Sc 'import socket; socket.socket({}).connect({})'"


def test_no_key_is_in_a_variable_a_file_or_gits_configuration(repository, run, home, monkeypatch):
    for name in (
        "GITHUB_TOKEN",
        "AWS_SECRET_ACCESS_KEY",
        "PGPASSWORD",
        "MY_GATEWAY",
        "npm_config__authToken",
    ):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("DATABASE_URL", f"postgres://me:{KEY}@db/app")
    monkeypatch.setenv("CFLAGS", "ordinary")
    files = [
        ".claude.json",
        ".codex/auth.json",
        ".config/gh/hosts.yml",
        "signing/key",
        "dotfiles/netrc",
        "my/own",
    ]
    plant(home, dict.fromkeys(files, KEY) | {"tools/lib.py": "granted"})
    (home / ".netrc").symlink_to("dotfiles/netrc")
    repository.git("config", "user.signingkey", "~/signing/key.pub")
    repository.git("remote", "add", "origin", f"https://me:{KEY}@example.com/r.git")
    repository.git("config", "http.extraheader", f"AUTHORIZATION: basic {KEY}")
    reading = "env; cat /proc/*/environ ~/.netrc; grep -r . ~; git remote -v; git config -l"

    printed = run(reading, hidden=("~/my",), readable=("~/tools", "~/my", "~/signing"))

    assert "ordinary" in printed and "granted" in printed and "https://example.com/r.git" in printed
    assert KEY not in printed or sys.platform == "darwin"


@pytest.mark.parametrize("key", [None, "ssh_host_ed25519_key", "certificates/authority"])
def test_a_folder_of_the_system_is_hidden_only_if_it_may_hold_a_key(run, home, monkeypatch, key):
    folder = home / "etc/ssh"
    monkeypatch.setattr("rolemux.sandbox.keys._OF_THE_SYSTEM", (str(folder),))
    plant(folder, {"ssh_config": "SendEnv LANG"} | ({key: KEY} if key else {}))

    printed = run(f"grep -r . {folder}", readable=("~/etc",))

    assert KEY not in printed and ("SendEnv" in printed) == (key is None)


@pytest.mark.confined
def test_a_login_file_stays_hidden_when_its_program_replaces_it(run, home, repository):
    plant(home, {".claude.json": KEY, ".claude.json.new": KEY})
    waiting = "touch src/ready; until test -e src/go; do sleep 0.02; done; cat ~/.claude.json"
    with ThreadPoolExecutor() as pool:
        printed = pool.submit(run, waiting, scope="src")
        wait_until((repository.root / "src/ready").exists)
        (home / ".claude.json.new").replace(home / ".claude.json")
        (repository.root / "src/go").touch()

    assert KEY not in printed.result()


@pytest.mark.parametrize("network", [False, True])
def test_the_machines_servers_are_reached_only_with_network_and_its_sockets_never(run, network, monkeypatch):
    with tempfile.TemporaryDirectory() as folder, listening() as tcp, listening(Path(folder, "s")) as unix:
        monkeypatch.setenv("VIRTUAL_ENV", folder)  # So the folder itself is in view.
        run(
            CONNECT.format("", json.dumps(tcp.address).replace("[", "(").replace("]", ")")),
            CONNECT.format("socket.AF_UNIX", json.dumps(unix.address)),
            network=network,
        )

        assert (tcp.was_reached, unix.was_reached) == (network or sys.platform == "darwin", False)


def test_a_server_that_ends_as_a_command_starts_does_not_break_it(repository, home, tmp_path):
    (home / "sockets").mkdir()
    shell = Shell.of(working_sandbox(), repository.root, None, tmp_path)
    with shell.opened():
        with listening(home / "sockets/s"):
            line = shell.line_for("echo ran")
        (home / "sockets/s").unlink(missing_ok=True)

        ran = run_shell(line, cwd=repository.root, timeout=60, stop=threading.Event(), scratch=tmp_path)

    assert ran.output == "ran\n"


DENYING = {
    ".claude/settings.json": '\ufeff{"permissions": {"deny": ["Read(*.pem)", "Read(/conf/**)"]}}',
    ".claude/settings.local.json": '{"sandbox": {"filesystem": {"denyRead": ["./conf"]}}}',
    ".codex/config.toml": 'default_permissions = "p"\n[permissions.p.filesystem.":workspace_roots"]\n'
    '"**/*.pem" = "deny"\n',
    ".github/copilot/settings.json": '{"sandbox": {"userPolicy": {"filesystem": {"deniedPaths": ["conf"]}}}}',
    "opencode.jsonc": '{"permission": {"read": {"*": "allow", "*.pem": "deny", // keys\r\n}}}',
    ".geminiignore": "# keys\r\nconf/\r\n",
}


@pytest.mark.parametrize("file", DENYING)
def test_what_a_vendors_settings_deny_reading_is_hidden_even_inside_the_scope(repository, run, file):
    repository.commit({file: DENYING[file], "conf/deep/key.pem": KEY})

    printed = run("mv conf/deep conf/moved; mv conf moved", "grep -r . * a.py", scope="**", provider="gemini")

    assert "a = 1" in printed and KEY not in printed


@pytest.mark.parametrize(
    ("file", "rules"),
    [
        (".claude/settings.json", '{"permissions": {"ask": ["Read(./conf/**)", "Read(**)", "Edit(a.py)"]}}'),
        ("opencode.json", '{"permission": {"read": {"*": "ask", "*.pem": "ask"}}}'),
    ],
)
def test_what_a_vendor_would_ask_about_is_not_read_unasked(repository, run, file, rules):
    repository.commit({file: rules, "conf/key.pem": KEY})

    printed = run("cat conf/key.pem a.py")

    assert "a = 1" in printed and KEY not in printed


def test_an_ignored_settings_file_is_hidden_if_it_gives_a_password(repository, run):
    repository.commit({".gitignore": "config/\n"})
    repository.write("config/database.yml", "dev:\n  password: blue-horse-7\n")
    repository.write("config/app.json", '{"apiKey": "green-horse-7"}')
    harmless = "password: ${PASSWORD_1}\ntoken: /run/token1\ngtoken: npm:gtoken@7.1.0\nsecret: Required\n"
    repository.write("config/plain.yml", harmless)

    assert run("cat config/*") == harmless


@pytest.mark.parametrize("scope", ["src", None])
@pytest.mark.parametrize("in_worktree", [False, True])
def test_git_shows_the_change_although_tracked_files_are_hidden(
    repository, run, tmp_path, scope, in_worktree
):
    rules = '{"permissions": {"deny": ["Read(./.env.*)", "Read(./secrets/**)"]}}'
    repository.commit({".claude/settings.json": rules, ".env.example": KEY, "secrets/key": KEY})
    root = tmp_path / "linked" if in_worktree else repository.root
    if in_worktree:
        repository.git("worktree", "add", "--detach", str(root))
    plant(root, {"src/b.py": "b = 2\n"})

    printed = run("git status --short; git diff; git diff HEAD; git grep planted", scope=scope, root=root)

    assert printed.startswith(" M src/b.py\ndiff") and printed.count("+b = 2") == 2 and KEY not in printed
    assert "S " not in repository.git("-C", str(root), "ls-files", "-v")


@pytest.mark.parametrize("file", DENYING)
def test_a_role_can_lift_a_denial_only_if_its_scope_names_the_file(repository, run, file):
    repository.commit({file: DENYING[file], "conf/key.pem": KEY})
    lifting = f"echo > {file}; mv {file.split('/')[0]} moved"

    run(lifting, scope="**", provider="gemini")
    assert KEY not in run("cat conf/key.pem", provider="gemini")
    run(f"echo > {file}", scope=file, provider="gemini")
    assert KEY in run("cat conf/key.pem", provider="gemini")


def test_a_project_cannot_lift_the_users_codex_denials_by_choosing_another_profile(home, tmp_path):
    plant(home, {".codex/config.toml": DENYING[".codex/config.toml"]})
    plant(tmp_path, {".codex/config.toml": 'default_permissions = "other"'})

    assert forbidden_for("codex", tmp_path).reads == (f"{tmp_path}/**/*.pem",)


def test_each_settings_file_that_cannot_be_parsed_is_named_and_no_other(tmp_path):
    broken = [*list(DENYING)[:-1], ".gemini/policies/a.toml", ".codex/rules/a.rules"]
    plant(tmp_path, DENYING | {".gemini/settings.json": "// nothing yet\n"})
    assert unreadable_settings(tmp_path) == []

    plant(tmp_path, dict.fromkeys(broken, "<<<<<<< HEAD\n"))

    named = [advisory.message.split()[0] for advisory in unreadable_settings(tmp_path)]
    assert sorted(named) == sorted(str(tmp_path / name) for name in broken)


def test_a_worktree_keeps_the_denials_that_only_its_checkout_holds(repository, run, tmp_path):
    repository.git("worktree", "add", "--detach", str(linked := tmp_path / "linked"))
    rules = '{"permissions": {"deny": ["Read(./.env)", "Edit(src/b.py)"]}}'
    plant(repository.root, {".claude/settings.local.json": rules, ".env": KEY})
    plant(linked, {".env": KEY})

    printed = run(
        f"cat .env {repository.root}/.env; echo x > src/b.py", scope="**", root=linked, provider="claude"
    )

    assert KEY not in printed and (linked / "src/b.py").read_text() == "b = 1\n"


@pytest.mark.parametrize(
    ("provider", "file", "text"),
    [
        (
            "codex",
            ".codex/rules/a.rules",
            'prefix_rule(pattern=["git", ["push", "gc"]], decision="forbidden")',
        ),
        ("gemini", ".gemini/settings.json", '{"tools": {"exclude": ["run_shell_command(git push)"]}}'),
        ("gemini", ".gemini/policies/a.toml", '[[rule]]\ncommandPrefix = "git push"\ndecision = "deny"'),
        ("opencode", ".config/opencode/opencode.json", '{"permission": {"bash": {"git push *": "deny"}}}'),
        (
            "antigravity",
            ".gemini/antigravity-cli/settings.json",
            '{"permissions": {"deny": ["command(git push)"]}}',
        ),
    ],
)
def test_a_command_that_a_vendors_settings_forbid_is_found_in_any_pipeline(
    home, tmp_path, provider, file, text
):
    plant(home, {file: text})
    rules = forbidden_for(provider, tmp_path)

    for command in (
        "git push",
        "ls && A=1 git  push -f | cat",
        "bash -c 'git push'",
        "echo $(/bin/git push)",
    ):
        assert rules.rule_against(command), command
    assert not rules.rule_against("git log; echo git push; git pushed")
    assert not forbidden_for("another", tmp_path).commands


@pytest.mark.parametrize("text", ["", "[]", '{"permissions": {"deny": [3, "Read(", "Read()"]}}'])
def test_a_settings_file_that_parses_but_makes_no_sense_forbids_nothing(tmp_path, text):
    plant(tmp_path, {name: text for name in DENYING if ".json" in name})
    plant(tmp_path, {".gemini/policies/a.toml": "rule = 3", ".codex/rules/a.rules": "rule = 3"})

    assert not forbidden_for("gemini", tmp_path).reads


@pytest.mark.parametrize("file", list(DENYING)[:-1])
def test_a_settings_file_that_cannot_be_parsed_stops_every_vendors_turn_and_is_named(tmp_path, file):
    plant(tmp_path, {file: DENYING[file].rstrip()[:-1]})

    with pytest.raises(RoleMuxError) as stop:
        Shell.of(Sandbox(kind="off"), tmp_path, None, tmp_path, provider="openai")

    assert stop.value.message.startswith(f"{tmp_path / file} cannot be read")


def test_deny_rules_hold_in_utf_16_with_braces_and_below_a_folder_with_brackets(tmp_path):
    root = tmp_path / "[id]"
    (root / ".claude").mkdir(parents=True)
    (root / ".claude/settings.json").write_text('{"permissions": {"deny": ["Read(*.{crt,der})"]}}', "utf-16")

    reads = forbidden_for("claude", root).reads

    assert matches(reads, root / "deep/.a.der") and not matches(reads, root / "deep/a.py")
