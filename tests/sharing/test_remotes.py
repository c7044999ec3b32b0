import http.server
import os
import threading

import pytest

from rolemux.errors import RoleMuxError
from rolemux.gitstore.remotes import chosen_remote, paths_lacking, remote_git
from rolemux.gitstore.repository import Repository
from rolemux.gitstore.trees import write_blob


def lacking(project, files):
    repo = Repository(project.root)
    return paths_lacking(
        repo, "origin", {(path, write_blob(repo, text.encode()).id) for path, text in files.items()}
    )


def test_an_uncommitted_edit_and_an_unpushed_commit_are_lacking_but_old_versions_are_not(author, remote):
    author.commit({"src/b.py": "b = 2\n"})
    author.git("push", "-q")
    author.commit({"notes.txt": "unpushed\n"})

    files = {"a.py": "uncommitted\n", "notes.txt": "unpushed\n", "src/b.py": "b = 1\n"}
    assert lacking(author, files) == ["a.py", "notes.txt"]


def test_the_remote_is_asked_and_no_tracking_branch_is_believed_or_moved(author, remote, teammate):
    author.commit({"notes.txt": "withdrawn\n"})
    author.git("push", "-q")
    teammate.commit({"a.py": "a = 'teammate'\n"})
    teammate.git("push", "-qf")
    before = author.git("for-each-ref")

    assert lacking(author, {"a.py": "a = 1\n", "notes.txt": "withdrawn\n"}) == ["notes.txt"]
    assert author.git("for-each-ref") == before


def test_what_counts_is_where_a_push_lands(author, remote, tmp_path):
    author.git("init", "-q", "--bare", tmp_path / "public.git")
    author.git("remote", "set-url", "--push", "origin", tmp_path / "public.git")

    assert lacking(author, {"a.py": "a = 1\n"}) == ["a.py"]


def test_a_remote_named_like_an_option_stays_a_name(author, remote):
    author.git("remote", "add", "--", "--dry-run", remote.root)
    repo = Repository(author.root)

    remote_git(repo, ["push"], chosen_remote(repo, "--dry-run"), "main:refs/heads/copy")

    assert "copy" in remote.git("branch")
    with pytest.raises(RoleMuxError, match="Did you mean 'origin'"):
        chosen_remote(repo, "orign")


def test_a_server_that_wants_a_password_gives_an_error_without_the_token(author, monkeypatch):
    class Locked(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            self.end_headers()

    monkeypatch.setattr(os, "isatty", lambda descriptor: False)
    with http.server.HTTPServer(("127.0.0.1", 0), Locked) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        author.git("remote", "add", "origin", f"http://s3cret-token@127.0.0.1:{server.server_port}/x.git")
        with pytest.raises(RoleMuxError) as failure:
            remote_git(Repository(author.root), ["ls-remote"], "origin")
        server.shutdown()

    assert failure.value.code == "REMOTE_FAILED" and "prompts disabled" in failure.value.message
    assert "s3cret" not in failure.value.message
