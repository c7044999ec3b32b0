"""Sets up the demo's folder: the sample project, its remote, a signing key, and a HOME of its own."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
from contextlib import contextmanager
from pathlib import Path

from demo_github import REPOSITORY, DemoGitHub
from demo_model import TESTS, DemoModel

EMAIL = "author@example.com"
SIGNERS = ".github/signers"
# Everything else stays out, so that no key, token, proxy or git setting of the person's is in reach.
INHERITED = ("PATH", "TMPDIR", "TERM", "COLORTERM", "NO_COLOR", "LANG", "LC_", "PAGER", "EDITOR", "VISUAL")
CONFIG = """\
sign = {sign}
checks = ["{tests}"]
{models}
[worktree]
default = true

[github]
api_url = "{github}/api/v3"
repository = "{repository}"
"""
NO_SANDBOX = (
    "{remedy} RoleMux would refuse a task with checks here. The demo's code is all fixed in advance, so its "
    "own settings let the tests run outside, with `checks = false` under [sandbox]."
)


def git(*arguments):
    """Without the person's git settings, which a live run keeps for everything else."""
    alone = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(["git", *arguments], env=os.environ | alone, check=True)


def enter_new_project(rolemux, *, signing):
    """Afterwards `rolemux` is on PATH, and the project is the current folder."""
    folder = Path(tempfile.mkdtemp(prefix="rolemux-demo-")).resolve()
    project, origin = folder / "splitbill", folder / "origin.git"
    sample = Path(__file__).with_name("demo_project")
    shutil.copytree(sample, project, ignore=shutil.ignore_patterns("__pycache__"))
    (folder / "bin").mkdir()
    (folder / "bin" / "rolemux").symlink_to(rolemux)
    # A version manager's python3 may depend on HOME, so the running one comes first.
    (folder / "bin" / "python3").symlink_to(os.path.realpath(sys.executable))
    os.environ["PATH"] = os.pathsep.join([str(folder / "bin"), os.environ["PATH"]])
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        del os.environ[name]
    os.chdir(project)

    git("init", "--quiet", "--template=", "--bare", origin)
    git("init", "--quiet", "--template=", "--initial-branch=main")
    settings = {"user.name": "Author", "user.email": EMAIL, "commit.gpgsign": "false"}
    settings |= {"core.hooksPath": os.devnull, **(_new_key(folder / "key") if signing else {})}
    for key, value in settings.items():
        git("config", key, value)
    git("add", "--all")
    git("commit", "--quiet", "--message", "Add splitbill")
    git("remote", "add", "origin", origin)
    git("push", "--quiet", "--set-upstream", "origin", "main")
    return project


def _new_key(key):
    """Lists it as the project's one signer, and returns the git settings that sign with it."""
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "demo", "-f", key], check=True)
    Path(SIGNERS).parent.mkdir()
    Path(SIGNERS).write_text(f"{EMAIL} {key.with_suffix('.pub').read_text()}")
    return {"gpg.format": "ssh", "gpg.ssh.program": "ssh-keygen", "user.signingkey": key}


def _sandbox_remedy():
    """Why this machine has no sandbox, and how it gets one. Empty if it has one."""
    report = json.loads(subprocess.run(["rolemux", "doctor", "--json"], capture_output=True).stdout)
    [row] = [check for check in report["result"]["checks"] if check["name"] == "sandbox"]
    return row["remedy"] if row["status"] == "failed" else ""


@contextmanager
def scripted_services(project, *, signing, pause):
    """Moves into a new HOME, whose configuration names the scripted model and the stand-in for GitHub."""
    home = project.with_name("home")
    (home / ".rolemux").mkdir(parents=True)
    for name in [name for name in os.environ if not name.startswith(INHERITED)]:
        del os.environ[name]
    os.environ.update(
        HOME=str(home), GIT_CONFIG_NOSYSTEM="1", GH_ENTERPRISE_TOKEN="not-a-token", no_proxy="*"
    )
    with DemoModel(pause) as model, DemoGitHub() as github:
        services = {"models": model.config(), "github": github.url, "repository": REPOSITORY}
        config = CONFIG.format(sign=str(signing).lower(), tests=TESTS, **services)
        (home / ".rolemux" / "config.toml").write_text(config)
        if remedy := _sandbox_remedy():
            (home / ".rolemux" / "config.toml").write_text(f"{config}\n[sandbox]\nchecks = false\n")
            print("", textwrap.fill(NO_SANDBOX.format(remedy=remedy), 100), sep="\n", flush=True)
        yield model
