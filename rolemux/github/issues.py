"""Reads an issue with its comments."""

from rolemux.config.schema import Config
from rolemux.errors import RoleMuxError
from rolemux.github.access import find_numbered, find_token
from rolemux.github.api import Api, GitHubError
from rolemux.github.comments import Post
from rolemux.github.markdown import as_shown
from rolemux.gitstore.repository import Repository
from rolemux.tasks.inputs import Issue


class _Issue(Post, kw_only=True):
    title: str
    comments: int = 0
    pull_request: object = None


def read_issue(repo: Repository, config: Config, typed: str) -> tuple[Issue, str]:
    """`typed` is a number or a URL. The text has the title, the description, and what people said since."""
    target, number = find_numbered(repo, config, typed, "--issue")
    api, path = Api(target, find_token(target)), f"/repos/{target.repository}/issues/{number}"
    try:
        issue = api.get(path, _Issue)
    except GitHubError as error:
        if error.status not in (404, 410):
            raise
        message = f"{target.repository} has no issue {number} that the token can see. Check the number."
        raise RoleMuxError("USAGE", message) from None
    if issue.pull_request is not None:
        raise RoleMuxError("USAGE", f"{number} is a pull request. To review it: rolemux review --pr {number}")
    comments = api.every(f"{path}/comments", list[Post]) if issue.comments else ()
    posts = [issue, *(comment for comment in comments if not comment.is_by_a_bot)]
    said = (f"{post.author or 'Somebody'} wrote:\n{as_shown(post.body)}" for post in posts if post.body)
    return Issue(target.host, target.repository, number), "\n\n".join([issue.title, *said])
