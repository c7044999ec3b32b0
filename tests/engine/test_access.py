"""What the sandbox withholds becomes one question, and one yes opens exactly that to the repository."""

import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from rolemux.tasks.access import asked_for_hosts
from tests.sandbox.world import KEY, plant, working_sandbox
from tests.support.scripted import approve, ask, done, write

pytestmark = pytest.mark.confined
CHANGE = write("a.py", "a = 2\n")


class _Hello(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.visits.append(self.path)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.server.pages.get(self.path, b""))

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Hello) as server:
        server.visits, server.pages, server.port = [], {}, server.server_address[1]
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def server():
    working_sandbox()
    with serving() as started:
        yield started


def connecting(port):
    return f"bash -c ': > /dev/tcp/127.0.0.1/'{port}"


def fetching(server, path=""):
    """By way of the proxy, as any host that is not this machine would be reached."""
    return f"curl -fsS --noproxy '' http://localhost:{server.port}/{path}"


def run(project, *options, name="job"):
    return project.rolemux("run", "Change a", "--scope", "a.py", "--id", name, *options)


def granting(project, name="job"):
    return project.rolemux("implement", "answer", name, "--grant", "--human-confirmed")


def test_a_refused_host_is_asked_for_at_once_and_then_open_to_every_task(project, server):
    project.implementer.will(CHANGE, done())
    project.reviewer.will(approve())

    asking = run(project, "--check", fetching(server))

    assert (asking.needs, server.visits) == ({"hosts": [f"localhost:{server.port}"]}, [])
    assert granting(project).status == "approval_required" and len(project.implementer.requests) == 1
    with serving() as other:
        both = f"{fetching(server)} && ! {fetching(other)}"
        project.at_gate("Note it", "--check", both, scope="notes.txt", files={"notes.txt": "new\n"})
    assert (len(server.visits), other.visits) == (2, [])


def test_a_host_that_was_turned_down_stays_closed_and_is_not_asked_for_again(project, server):
    project.implementer.will(CHANGE, done(), write("a.py", "a = 3\n"), done(), write("a.py", "ok\n"), done())
    project.reviewer.will(approve())
    run(project, "--check", f"grep -q ok a.py || {fetching(server)}")

    gate = project.follow(project.rolemux("implement", "answer", "job", "--answer", "Work offline."))

    assert (gate.status, server.visits) == ("approval_required", [])


def test_a_host_that_a_failing_check_tried_in_passing_asks_nobody(project, server):
    project.implementer.will(CHANGE, done(), write("a.py", "ok\n"), done())
    project.reviewer.will(approve())

    gate = run(project, "--check", f"{fetching(server)} 2>&-; grep -q ok a.py")

    assert gate.status == "approval_required"


def test_one_yes_gives_a_check_its_env_file_and_the_port_in_it(project, server):
    project.commit({".gitignore": ".env\n"})
    project.write(".env", f"DB_PORT={server.port}\nDB_PASSWORD={KEY}\n")
    project.implementer.will(CHANGE, done(), done("It has no database."))
    project.reviewer.will(approve())

    asking = run(project, "--check", f". ./.env && echo $DB_PASSWORD && {connecting('$DB_PORT')}")

    assert asking.needs == {"ports": [server.port], "readable": [".env"]}
    assert granting(project).status == "approval_required"
    assert KEY not in project.printed("log", "job", "--checks")[1]
    assert KEY not in project.reviewer.last_request.history


def test_a_port_on_which_nothing_listens_is_not_offered(project, server):
    with socket.socket() as idle:
        idle.bind(("127.0.0.1", 0))
        check = connecting(idle.getsockname()[1])
        project.implementer.will(CHANGE, done(), done("It has no database."))

        assert run(project, "--check", check).needs == {"without_checks": [check]}


def test_the_implementer_may_ask_for_a_port_and_data_but_never_for_a_key_or_a_socket(project, server, home):
    plant(home, {"data/rows.csv": "1\n", "other/rows.csv": "2\n", ".ssh/id_rsa": KEY, "certs/a.pem": KEY})
    (home / "harmless").symlink_to(home / ".ssh")
    never = ["~/.ssh/id_rsa", "~/harmless", "~/certs", "~", "/", "..", ".git/config", "~/.rolemux", "~/s"]
    question = ask("May I?", ports=[server.port, 2375, 70000], readable=[str(home / "data"), *never])
    project.implementer.will(question, CHANGE, done())
    project.reviewer.will(approve())
    check = f"{connecting(server.port)} && cat ~/data/rows.csv && ! cat ~/other/rows.csv"

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(home / "s"))
        asking = run(project, "--check", check)

    assert asking.needs == {"ports": [server.port], "readable": ["~/data"]}
    assert "A yes does not open ~/.ssh/id_rsa" in asking.question
    assert granting(project).status == "approval_required"
    assert project.implementer.last_request.turn.sandbox.ports == (server.port,)


def test_a_path_that_has_become_a_link_to_a_key_is_not_granted(project, server, home):
    plant(home, {"rows.csv": "1\n", ".ssh/id_rsa": KEY})
    project.implementer.will(ask("May I?", readable=["~/rows.csv"]))
    run(project)
    (home / "rows.csv").unlink()
    (home / "rows.csv").symlink_to(home / ".ssh/id_rsa")

    refused = granting(project)

    assert refused.code == "USAGE" and not (project.root / ".git/rolemux/grants.json").exists()


def test_no_host_is_offered_that_is_a_socket_or_a_key_by_another_name():
    refused = ["localhost:2375", "169.254.169.254", "metadata.google.internal", "metadata.example.org"]

    assert asked_for_hosts("It fails.", refused).needs.hosts == ("metadata.example.org",)


class TestAskingForACommand:
    def asked(self, project, command):
        project.implementer.will(ask("May I?", commands=[command]), CHANGE, done())
        project.reviewer.will(approve())
        return run(project)

    def test_the_same_question_names_its_index_and_where_the_lock_file_downloads(self, project, server):
        with serving() as files:
            project.commit({"uv.lock": f'url = "http://localhost:{files.port}/a.whl"\n# http://b.invalid/\n'})
            command = f"echo 3 > a.py; {fetching(server)} && {fetching(files)} && echo 4 > a.py"

            asking = self.asked(project, command)

            hosts = [f"localhost:{server.port}", f"localhost:{files.port}"]
            assert asking.needs == {"commands": [command], "hosts": hosts}
            assert (server.visits, project.read("a.py")) == ([], "a = 1\n")
            assert granting(project).status == "approval_required" and files.visits

    def test_before_the_yes_it_reaches_not_even_an_open_host_or_port(self, project, server):
        project.configure(f'[sandbox]\nhosts = ["localhost:{server.port}"]\nports = [{server.port}]')
        command = f"curl -fsS http://localhost:{server.port}/ || {fetching(server)}"

        assert (self.asked(project, command).needs, server.visits) == ({"commands": [command]}, [])

    def test_it_leaves_nothing_where_a_check_or_a_reviewer_would_load_it(self, project, server, home):
        self.asked(project, "touch ~/left")

        assert [file.parent.name for file in home.rglob("left")] == ["implementer"]

    def test_a_host_that_it_can_do_without_is_not_offered(self, project, server):
        command = f"{fetching(server)}; true"

        assert self.asked(project, command).needs == {"commands": [command]}

    @pytest.mark.parametrize("rule", ["Bash(curl:*)", "Bash"])
    def test_it_is_not_tried_if_the_implementer_could_not_run_it(self, project, server, rule):
        project.commit({".claude/settings.json": json.dumps({"permissions": {"deny": [rule]}})})

        assert self.asked(project, fetching(server)).needs == {"commands": [fetching(server)]}


def test_the_confirmation_does_not_put_rolemuxs_question_in_the_implementers_mouth(project, server):
    project.implementer.will(CHANGE, done())
    run(project, "--check", fetching(server))

    _, screen = project.typing("n\n", "implement", "answer", "job", "--grant")

    assert f"reach localhost:{server.port}" in screen and "implementer" not in screen


class TestSetUp:
    @pytest.fixture(autouse=True)
    def registry(self, project, server, home):
        plant(home, {".npmrc": f"registry=http://localhost:{server.port}/\n", ".netrc": KEY})
        project.commit({"install.sh": f"{fetching(server, 'left-pad')}\n"})
        project.configure('[worktree]\nsetup = ["sh install.sh"]')

    def theirs(self, project, script):
        project.git("switch", "-qc", "theirs")
        project.commit({"install.sh": script})
        project.git("switch", "-q", "main")
        project.implementer.will(CHANGE, done())
        project.reviewer.will(approve())
        return run(project, "--from", "theirs")

    def test_on_the_default_branch_it_has_any_host_and_the_package_credentials(self, project, server):
        project.commit({"install.sh": f"test -s ~/.netrc && {fetching(server, 'left-pad')}\n"})

        project.at_gate()

        assert server.visits == ["/left-pad"]

    def test_somebody_elses_script_has_only_the_usual_hosts_and_nothing_of_the_persons(
        self, project, server, home
    ):
        gate = self.theirs(project, f"touch ~/ran; ! test -s ~/.netrc && {fetching(server, 'theirs')}\n")

        assert gate.status == "approval_required" and not (home / "ran").exists()
        assert server.visits == ["/left-pad", "/theirs"]

    def test_a_new_host_of_theirs_is_one_question_before_any_model(self, project):
        with serving() as new:
            asking = self.theirs(project, f"{fetching(new)}\n")

            assert asking.needs == {"hosts": [f"localhost:{new.port}"]}
            assert (project.provider.request_count, new.visits) == (0, [])
            assert granting(project).status == "approval_required"

    def test_a_hook_that_it_installs_leaves_the_git_directory_untouched(self, project):
        hook = '"$(git rev-parse --git-path hooks)/pre-commit"'
        project.commit({"install.sh": f"mkdir -p $(dirname {hook}) && echo 'exit 1' > {hook}\n"})

        project.at_gate()

        assert not (project.root / ".git/hooks/pre-commit").exists()
