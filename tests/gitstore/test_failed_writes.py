import pygit2
import pytest

from rolemux.gitstore import refs
from rolemux.gitstore.repository import Repository


def test_a_commit_that_could_not_be_written_is_an_error_and_not_an_id(repository):
    repository.git("gc", "--quiet", "--prune=now")
    repo = Repository(repository.root)
    for number in range(256):
        (repo.common_dir / "objects" / f"{number:02x}").touch()  # A file where each folder would go.

    with pytest.raises((OSError, pygit2.GitError)):
        refs.write_commit(repo, repo.tree_id(repo.commit_id("HEAD")), "A transition", [])
