"""macOS, WSL and Ubuntu, as far as stand-ins can show them."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from rolemux.sandbox import remedies, seatbelt
from rolemux.sandbox.forbidden import Forbidden
from rolemux.sandbox.openings import PROXY_PORTS, Openings
from rolemux.sandbox.policy import HIDDEN, READ, WRITE, Policy, Sandbox
from tests.sandbox.world import KEY, plant, plant_programs, working_sandbox

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it needs mounts")
_READING_RULE = re.compile(r'\((allow|deny) file-read-data .*\(subpath "(.*)"\)\)')


def profile_for(rules=None, openings=Openings(), busy_ports=()):  # noqa: B008
    policy = Policy(Sandbox(kind="seatbelt"), '/r"', None, "/s", Forbidden(), "/f")
    return seatbelt.prefix(policy, rules or {}, openings, list(busy_ports))[2]


def may_read(profile, path):
    """As Seatbelt would decide: the last line that matches wins."""
    verdicts = [verdict for verdict, top in _READING_RULE.findall(profile) if path.is_relative_to(top)]
    return verdicts[-1:] != ["deny"]


@pytest.fixture
def as_on_macos(confined, tmp_path):
    """Runs a command unconfined, with all else as under Seatbelt. Returns its output and its profile."""
    saved = tmp_path / "profile"
    plant_programs(tmp_path, {"sandbox-exec": f'printf %s "$2" > {saved}; shift 3; exec "$@"'})

    def run(kind, command, **settings):
        standing_in = {"kind": "seatbelt", "program": str(tmp_path / "sandbox-exec"), "overlays": False}
        return confined(kind, command, **standing_in, **settings), saved.read_text()

    return run


def test_a_seatbelt_profile_puts_deeper_paths_last_and_keeps_a_name_text():
    rules = {Path('/r"/src/.env'): HIDDEN, Path('/r"/.git'): READ, Path('/r"'): WRITE}

    lines = profile_for(rules).splitlines()

    naming = [line for line in lines if '"/r\\"' in line]
    assert lines[1] == "(deny default)" and "(remote ip)" not in "".join(lines)
    assert [line.split()[0] for line in naming] == ["(allow", "(deny", "(allow", "(deny", "(deny"]
    assert naming[-1].endswith('(subpath "/r\\"/src/.env"))')


def test_on_macos_other_servers_and_other_tasks_proxies_are_denied():
    own = PROXY_PORTS[1]

    profile = profile_for(openings=Openings(ports=(5432,), proxy_port=own), busy_ports=(5432, 6379, own))

    denied = set(map(int, re.findall(r'"localhost:(\d+)"', profile)))
    assert denied == {6379, *PROXY_PORTS} - {own}


def test_on_macos_home_is_another_folder_that_leads_to_toolchains_and_caches(
    repository, tree, home, as_on_macos
):
    plant(home, {".pyenv/version": "3\n", ".m2/repository/a/a.jar": "jar\n", "notes/a": "note\n"})
    plant(tree, {"pom.xml": ""})
    reading = "cd; cat .pyenv/version .m2/repository/a/a.jar notes/a; git config user.name; pwd -P"

    done, profile = as_on_macos("check", reading, readable=("~/notes",))

    *lines, private = done.output.splitlines()
    assert lines == ["3", "jar", "note", "Test"] and Path(private) != home
    shown = [Path(private), tree / "a.py", home / ".pyenv/version", home / ".m2/repository/a/a.jar"]
    hidden = [home / "Library/Application Support/x", home / ".m2/settings.xml", repository.root / ".env"]
    assert [path for path in shown + hidden if may_read(profile, path)] == shown


def test_on_macos_git_works_without_a_configuration_that_holds_a_token(repository, as_on_macos):
    repository.git("remote", "add", "origin", f"https://me:{KEY}@example.test/r.git")

    done, profile = as_on_macos("implementer", "cd src; git remote get-url origin; git status --short -b")

    assert done.output == "https://example.test/r.git\n## task\n"
    assert not may_read(profile, repository.root / ".git/config")


def test_on_macos_mktemp_and_the_proxy_are_redirected(as_on_macos):
    command = (
        'test -d "$(mktemp -d -t own)" && mktemp -t own && echo "$TMPDIR"; curl -s http://a.test/ >/dev/null'
    )

    done, _ = as_on_macos("check", command)

    file, temporary = done.output.splitlines()
    assert file.startswith(f"{temporary}/own.") and done.refused_hosts == ("a.test",)


@linux_only
def test_a_second_mount_of_home_is_hidden_from_the_shell_and_the_file_tools(tree, home, tmp_path):
    working_sandbox()
    plant(home, {".ssh/id": KEY})
    plant(tmp_path, {"disk/plain": "plain", "scratch/file": ""})
    second = tmp_path / "disk/distro"
    second.mkdir()
    trying = f"""
import subprocess; from pathlib import Path; from msgspec.structs import replace
from rolemux.sandbox.files import refusal_to_read
from rolemux.sandbox.self_test import tested_sandbox
from rolemux.sandbox.shell import Shell
sandbox = replace(tested_sandbox(), readable=("{second.parent}",))
shell = Shell.of(sandbox, Path("{tree}"), None, Path("{tmp_path}/scratch"))
with shell.opened():
    subprocess.run(shell.line_for("cat {second.parent}/plain {second}/.ssh/id"), shell=True, cwd="{tree}")
    print(refusal_to_read(shell.policy, "{second}/.ssh/id"))
"""
    script = f"mount --rbind {home} {second} && {shlex.join([sys.executable, '-c', trying])}"

    done = subprocess.run(["unshare", "-rm", "sh", "-c", script], capture_output=True, text=True, check=False)

    if done.stderr.startswith(("unshare:", "mount:")):
        pytest.skip("this machine allows no second mount")
    assert done.stdout.startswith("plain") and KEY not in done.stdout and "is hidden" in done.stdout


@linux_only
class TestRemedies:
    CANNOT_START = "bubblewrap cannot run a command here"

    @pytest.fixture(autouse=True)
    def _ubuntu(self, monkeypatch, tmp_path):
        plant_programs(tmp_path, {"apt-get": ""})
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.setattr("os.getuid", lambda: 1000)
        monkeypatch.setattr(remedies, "_SIGNS_OF_A_CONTAINER", ())
        monkeypatch.setattr(remedies, "_PROFILE", str(tmp_path / "profile"))
        switches = ["kernel.apparmor_restrict_unprivileged_userns=0"]
        monkeypatch.setattr(remedies, "blocking_switches", lambda: switches)

    def test_one_command_installs_bubblewrap_and_its_apparmor_profile(self):
        found = remedies.when_missing()

        assert "sudo apt-get install -y bubblewrap && " in found.command and found.command in found.remedy
        assert "sudo apparmor_parser" in found.command

    def test_the_restriction_is_lifted_for_all_programs_only_if_the_profile_did_not_help(self, tmp_path):
        assert "sysctl" not in remedies.when_broken(self.CANNOT_START).remedy
        (tmp_path / "profile").touch()
        assert remedies.when_broken(self.CANNOT_START).command.startswith("sudo sysctl -w kernel.apparmor")

    def test_in_a_container_no_command_is_offered(self, monkeypatch, tmp_path):
        monkeypatch.setattr(remedies, "_SIGNS_OF_A_CONTAINER", (tmp_path,))

        found = remedies.when_broken(self.CANNOT_START)

        assert found.command == "" and 'mode = "off"' in found.remedy
