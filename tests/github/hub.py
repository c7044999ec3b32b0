"""A project, its bare remote, and the loopback GitHub in front of that."""

from contextlib import contextmanager

from tests.support.github_server import TOKEN, GitHub
from tests.support.project import Project
from tests.support.scripted import approve, done, write


@contextmanager
def signed_in_github(monkeypatch):
    monkeypatch.setenv("GH_TOKEN", TOKEN)
    monkeypatch.setattr("rolemux.github.api.BACKOFF", lambda _: 0)
    server = GitHub()
    try:
        yield server
    finally:
        server.stop()
    assert not server.faults, server.faults[0]


class Hub:
    def __init__(self, project, github, folder):
        self.project, self.github, self.folder = project, github, folder
        self.remote = self.add_repository("acme/widgets")
        project.git("remote", "add", "origin", str(self.remote.root))
        project.git("push", "-q", "origin", "HEAD:refs/heads/main")
        self.configure()

    def add_repository(self, name):
        self.github.folders[name] = bare = self.folder / name
        self.project.git("init", "-q", "--bare", str(bare))
        return Project(bare)

    def configure(self, settings="", repository="acme/widgets", github=""):
        named = f'repository = "{repository}"' if repository else ""
        self.project.configure(f'{settings}\n[github]\napi_url = "{self.github.url}"\n{named}\n{github}')

    def publish(self, task, *options):
        return self.project.rolemux("approval", "publish", task, *options)

    def sync(self, task, *options):
        return self.project.rolemux("approval", "sync", task, *options)

    def published(self, *arguments, **options):
        """A task at its gate, with a pull request. Returns the result of `publish`."""
        result = self.publish(self.project.at_gate(*arguments, **options).id)
        assert result.exit_code == 0, result
        return result

    def will_fix(self, text="a = 3\n"):
        self.project.implementer.will(write("a.py", text), done())

    def reviewed(self, task, *resolved):
        self.project.reviewer.will(approve(*resolved))
        gate = self.project.rolemux("code", "review", task)
        assert gate.status == "approval_required", gate
        return gate

    def second_clone(self):
        """With the tasks, as a plain fetch of their refs brings them."""
        self.project.git("clone", "-q", str(self.remote.root), str(self.folder / "second"))
        clone = Project(self.folder / "second", self.project.provider)
        clone.git("fetch", "-q", str(self.project.root), "refs/rolemux/*:refs/rolemux/*")
        return clone

    @property
    def pull(self):
        return self.github.pulls[-1]

    @property
    def branches(self):
        return self.remote.git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").split()

    def shown(self, *options):
        """The pull request's diff. Like GitHub's, it starts from the merge base."""
        return self.remote.git("diff", "--full-index", *options, f"{self.pull.base}...{self.pull.head}")

    def reviewed_change(self, task, *options):
        trees = (f"refs/rolemux/tasks/{task}:snapshots/current/{side}" for side in ("before", "after"))
        return self.project.git("diff", "--full-index", *options, *trees)

    def everything_on_the_remote(self):
        return self.remote.git("cat-file", "--batch-all-objects", "--batch")
